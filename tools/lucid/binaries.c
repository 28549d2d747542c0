// lucid run and lucid doctor: run a program built for another MPI, or check whether it can run.
#include "commands.h"
#include "common/scoped.h"
#include "loader.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static struct words environment;

// Returns the program's file, and leaves optind at its name.
static char *parse(int argc, char **argv, const char *usage)
{
    static const struct option known[] = {
        {"abi", required_argument, NULL, 'a'}, {"help", no_argument, NULL, 'h'}, {0}};
    for (char **variable = environ; *variable; variable++)
        words_add(&environment, *variable);
    int code;
    while ((code = getopt_long(argc, argv, "+h", known, NULL)) == 'a')
        set_variable(&environment, format("LUCID_ABI=%s", abi_named(optarg)));
    if (code != -1 || optind == argc) {
        fprintf(code == 'h' ? stdout : stderr, "%s  --abi NAME  " ABI_NAMES "\n", usage);
        exit(code == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
    }
    char *file = find_program(argv[optind], &environment, NULL);
    if (!file && access(argv[optind], R_OK) != 0)
        errx(EXIT_NOT_FOUND, "there is no program '%s', here or in PATH", argv[optind]);
    return file ? file : format("%s", argv[optind]);
}

int run_command(int argc, char **argv)
{
    char *file = parse(
        argc, argv,
        "Usage: lucid run [--abi NAME] PROGRAM [ARGUMENT]...\n"
        "Run a program on Lucid, whichever MPI it was built for: as a job of one rank, or as\n"
        "one of the ranks of another launcher, such as srun.\n");
    const char *obstacle = loader_prepare_for(file, argv + optind + 1, &environment, NULL);
    if (!obstacle)
        execvpe(strchr(file, '/') ? file : format("./%s", file), argv + optind, environment.items);
    errx(EXIT_CANNOT_RUN, "cannot run '%s': %s", argv[optind],
         obstacle ? obstacle : strerror(errno));
}

struct findings {
    const char *abi;
    int problems;
};

// Reads one line of `ldd -r`.
static void examine(const char *line, struct findings *findings)
{
    char name[512], place[4096];
    if (sscanf(line, "undefined symbol: %511s (%4095[^)]", name, place) == 2) {
        if (!strcasestr(name, "mpi") && !starts_with(name, "opal_"))
            return; // a module, such as Python's, gets other symbols from its host program
        printf("  missing: %s, for %s\n", name, place);
        findings->problems++;
    } else if (sscanf(line, " %511s => %4095[^(\n]", name, place) == 2 &&
               strstr(place, "not found")) {
        printf("  missing: the library %s\n", name);
        findings->problems++;
    } else if (sscanf(line, " %511s", name) == 1 && abi_of_library(basename(name))) {
        const char *abi = abi_of_library(basename(name));
        const bool is_ours = strstr(line, "/lib/lucid/"),
                   clashes = findings->abi && strcmp(abi, findings->abi) != 0;
        printf("  %s (%s ABI): %s\n", basename(name), abi,
               clashes   ? "a second ABI; one process can use only one"
               : is_ours ? "Lucid's"
                         : "not Lucid's, since --abi names another");
        findings->problems += clashes || !is_ours;
        findings->abi = abi;
    }
}

static void ask_loader(const char *file, struct findings *findings)
{
    int ends[2];
    pid_t pid;
    posix_spawn_file_actions_t actions;
    if (pipe2(ends, O_CLOEXEC))
        err(EXIT_FAILURE, "cannot make a pipe");
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    set_variable(&environment, format("LC_ALL=C"));
    errno = posix_spawnp(&pid, "ldd", &actions, NULL,
                         (char *[]){"ldd", "-r", "--", (char *)file, NULL}, environment.items);
    if (errno)
        err(EXIT_FAILURE, "cannot run ldd");
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    FILE *output = checked(fdopen(ends[0], "r"));
    scoped char *line = NULL;
    for (size_t room = 0; getline(&line, &room, output) > 0;)
        examine(line, findings);
    fclose(output);
    waitpid(pid, NULL, 0);
}

int doctor_command(int argc, char **argv)
{
    scoped char *file =
        parse(argc, argv,
              "Usage: lucid doctor [--abi NAME] PROGRAM-OR-LIBRARY\n"
              "Say which MPI it was built for, and whether Lucid has all that it needs.\n");
    struct findings findings = {0};
    const char *obstacle = loader_prepare_for(file, argv + optind + 1, &environment, NULL);
    printf("%s:\n", file);
    if (!obstacle)
        ask_loader(file, &findings);
    if (obstacle || findings.problems)
        printf("It cannot run on Lucid as it is: %s.\n",
               obstacle ? obstacle : "install what is missing, or rebuild it with Lucid's mpicc");
    else if (findings.abi)
        puts("Lucid has every MPI symbol that it needs.");
    else
        puts(
            "It names no MPI library. If it is a script, or loads one later, ask about that part.");
    return obstacle || findings.problems ? EXIT_FAILURE : EXIT_SUCCESS;
}
