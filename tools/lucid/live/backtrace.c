// lucid backtrace: prints one thread's stack, with source lines. A rank that crashes runs it on
// itself, so it writes to standard error and leaves out the frames of a signal handler.
#include "common.h"
#include "image/files.h"
#include "lucid/commands.h"
#include "lucid/job/launcher.h"
#include "lucid/source.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_FRAMES = 48, MOST_SECONDS = 20 };

struct stack {
    int depth;
    Dwarf_Addr addresses[MOST_FRAMES];
    bool after_handler; // the last frame was the return from a signal handler
};

static int take_frame(Dwfl_Frame *frame, void *argument)
{
    struct stack *stack = argument;
    Dwarf_Addr address;
    bool interrupted; // if not, the address lies just past a call
    if (!dwfl_frame_pc(frame, &address, &interrupted))
        return DWARF_CB_ABORT;
    const bool at_signal = interrupted && stack->depth > 0;
    if (at_signal && stack->after_handler)
        stack->depth = 0;
    stack->after_handler = at_signal;
    stack->addresses[stack->depth++] = address - !interrupted;
    return stack->depth < MOST_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static void print_frame(const char *function, struct source_line place, const char *binary)
{
    static int number;
    scoped char *name = demangled(function ? function : "?");
    fprintf(stderr, "  #%-2d %s", number++, name);
    if (place.file)
        fprintf(stderr, " at %s:%d\n", place.file, place.line);
    else
        fprintf(stderr, " in %s\n", binary ? binary : "?");
}

static struct source_line place_of_call(Dwarf_Die *unit, Dwarf_Die *inlined)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) ||
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) ||
        dwarf_getsrcfiles(unit, &files, NULL))
        return (struct source_line){0};
    return (struct source_line){dwarf_filesrc(files, file, NULL, NULL), (int)line};
}

// The scopes around an address, innermost first, with each inlined call where it was made.
static int scopes_around(Dwarf_Die *unit, Dwarf_Addr address, Dwarf_Die **scopes)
{
    Dwarf_Die *lexical = NULL;
    const int count =
        dwarf_getscopes(unit, address, &lexical) > 0 ? dwarf_getscopes_die(lexical, scopes) : 0;
    free(lexical);
    return count;
}

// Prefers a C++ function's linkage name, which alone shows its class and parameters.
static const char *name_of_scope(Dwarf_Die *scope)
{
    Dwarf_Attribute attribute;
    const char *symbol =
        dwarf_formstring(dwarf_attr_integrate(scope, DW_AT_linkage_name, &attribute));
    return starts_with(symbol, "_Z") ? symbol : dwarf_diename(scope);
}

static void print_address(Dwfl *process, Dwarf_Addr address)
{
    Dwfl_Module *module = dwfl_addrmodule(process, address);
    const char *binary = dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
    const char *function = dwfl_module_addrname(module, address);
    struct source_line place = line_at(module, address);
    Dwarf_Addr bias = 0;
    Dwarf_Die *unit = unit_at(module, address, &bias), *scopes = NULL;
    for (int i = 0, count = scopes_around(unit, address - bias, &scopes); i < count; i++) {
        const char *name = name_of_scope(&scopes[i]);
        if (dwarf_tag(&scopes[i]) == DW_TAG_subprogram) {
            function = name ? name : function;
            break;
        }
        if (dwarf_tag(&scopes[i]) == DW_TAG_inlined_subroutine) {
            print_frame(name, place, binary);
            place = place_of_call(unit, &scopes[i]);
        }
    }
    free(scopes);
    print_frame(function, place, binary);
}

static bool is_forbidden(pid_t thread)
{
    const int memory = open(proc_path(thread, "mem"), O_RDONLY | O_CLOEXEC);
    const bool is_denied = memory < 0 && errno == EACCES;
    close(memory);
    return is_denied;
}

// If Yama denies access, the rank's launcher runs the command. Returns only if there is none.
static void delegate_to_launcher(pid_t thread)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) || ask_supervisor(thread, BOOT_BACKTRACE, ends[1]) < 0)
        return;
    close(ends[1]);
    char *text = NULL;
    if (getdelim(&text, &(size_t){0}, '\0', checked(fdopen(ends[0], "r"))) <= 0)
        errx(EXIT_FAILURE, "cannot read the stack of %d; see kernel.yama.ptrace_scope", thread);
    fputs(text, stderr);
    exit(starts_with(text, "  #") ? EXIT_SUCCESS : EXIT_FAILURE);
}

int backtrace_command(int argc, char **argv)
{
    offer_help(argc, argv,
               "Usage: lucid backtrace PID\n"
               "Print the stack of a process or thread, with source lines, on standard error.\n");
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo};
    char *end = NULL;
    const pid_t thread = argc == 2 || argc == 3 ? (pid_t)strtol(argv[1], &end, 10) : 0;
    if (thread <= 0 || *end)
        errx(EXIT_USAGE, "backtrace takes the id of one process or thread");
    alarm(MOST_SECONDS); // a crashed job is waiting for this command
    if (argc == 3)       // the crashed rank closes this pipe once it may be traced
        (void)!read((int)strtol(argv[2], NULL, 10), &(char){0}, 1);
    if (getenv(BOOT_BACKTRACE_VARIABLE))
        dup2(STDOUT_FILENO, STDERR_FILENO);
    else if (is_forbidden(thread))
        delegate_to_launcher(thread);
    setvbuf(stderr, NULL, _IOLBF, 0);
    struct stack stack = {0};
    Dwfl *process = dwfl_begin(&callbacks);
    int error = dwfl_linux_proc_report(process, thread);
    dwfl_report_end(process, NULL, NULL);
    if (!error)
        error = dwfl_linux_proc_attach(process, thread, false);
    if (!error)
        dwfl_getthread_frames(process, thread, take_frame, &stack);
    if (stack.depth == 0)
        warnx("cannot read the stack of %d: %s", thread,
              error > 0 ? strerror(error) : dwfl_errmsg(-1));
    for (int i = 0; i < stack.depth; i++)
        print_address(process, stack.addresses[i]);
    if (stack.depth == MOST_FRAMES)
        fputs("  ...\n", stderr);
    dwfl_end(process);
    return stack.depth > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
