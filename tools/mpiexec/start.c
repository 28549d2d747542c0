// Turns a list of programs into running processes.
#include "start.h"

#include "boot/protocol.h"
#include "faces.h"
#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static struct {
    const struct options *options;
    struct words environment;
    sigset_t signal_mask;
    struct rlimit descriptor_limit;
    pid_t process_group;
} inherited;

// What stopped a rank from starting; a child sends it through a pipe that exec would have closed.
struct mishap {
    enum { NO_MISHAP, AT_CREATION, AT_DIRECTORY, AT_BINDING, AT_LIBRARY, AT_EXEC } step;
    int rank;
    int error;
    const char *obstacle; // at the library, which the launcher looks into itself
};

// All that a child needs, made beforehand: with threads about, it may not allocate.
struct launch {
    const struct program *program;
    struct words environment;
    struct words fallbacks; // where else to look for the program
    const struct binding *binding;
    bool reads_input;
    int output[2];
    int mishaps;
    pid_t parent;
};

void start_remember(const struct options *options)
{
    inherited.options = options;
    for (char **variable = environ; *variable; variable++)
        words_add(&inherited.environment, *variable);
    sigprocmask(SIG_SETMASK, NULL, &inherited.signal_mask);
    getrlimit(RLIMIT_NOFILE, &inherited.descriptor_limit);
    inherited.process_group = getpgrp();
}

static void set_variables(struct words *environment, const struct words *variables)
{
    for (size_t i = 0; i < variables->count; i++)
        set_variable(environment, format("%s", variables->items[i]));
}

// Returns NULL, or why the program cannot run.
static const char *prepare_program(struct launch *launch, const struct program *program)
{
    launch->program = program;
    words_free(&launch->environment);
    for (size_t i = 0; i < inherited.environment.count; i++)
        words_add(&launch->environment, inherited.environment.items[i]);
    set_variables(&launch->environment, &inherited.options->environment);
    set_variables(&launch->environment, &program->environment);
    char *directory = program->directory ? realpath(program->directory, NULL) : NULL;
    if (directory)
        set_variable(&launch->environment, format("PWD=%s", directory));
    free(directory);

    // After the PATH come the rank's directory, and then the launcher's.
    const char *name = program->arguments.items[0];
    words_free(&launch->fallbacks);
    if (!strchr(name, '/'))
        words_take(&launch->fallbacks, format("./%s", name));
    char *here = program->directory && name[0] != '/' ? getcwd(NULL, 0) : NULL;
    if (here)
        words_take(&launch->fallbacks, format("%s/%s", here, name));
    free(here);

    return faces_arrange(program->arguments.items, &launch->environment, program->directory);
}

// Runs in the child, and returns only the step that failed.
static int become_rank(const struct launch *launch)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != launch->parent)
        return AT_CREATION;
    // In the user's process group, the terminal's input, Ctrl-C and Ctrl-Z reach ranks directly.
    if (inherited.process_group > 0)
        setpgid(0, inherited.process_group);
    dup2(launch->output[0], STDOUT_FILENO);
    dup2(launch->output[1], STDERR_FILENO);
    if (!launch->reads_input) {
        close(STDIN_FILENO);
        if (open("/dev/null", O_RDONLY) != STDIN_FILENO)
            return AT_CREATION;
    }
    if (launch->program->directory && chdir(launch->program->directory))
        return AT_DIRECTORY;
    if (launch->binding->mask && sched_setaffinity(0, launch->binding->size, launch->binding->mask))
        return AT_BINDING;
    setrlimit(RLIMIT_NOFILE, &inherited.descriptor_limit);
    sigprocmask(SIG_SETMASK, &inherited.signal_mask, NULL);

    char **arguments = launch->program->arguments.items;
    environ = launch->environment.items;
    execvp(arguments[0], arguments);
    int error = errno;
    for (size_t i = 0; i < launch->fallbacks.count && (error == ENOENT || error == EACCES); i++) {
        execvp(launch->fallbacks.items[i], arguments);
        error = errno == ENOENT ? error : errno;
    }
    errno = error;
    return AT_EXEC;
}

// Under our names, and those that scripts for other launchers read.
static void tell_place(struct words *environment, const struct rank *rank)
{
    static const char *const names[][2] = {
        {"LUCID_RANK", "LUCID_SIZE"},
        {"PMI_RANK", "PMI_SIZE"},
        {"MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
        {"OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        set_variable(environment, format("%s=%d", names[i][0], rank->number));
        set_variable(environment, format("%s=%d", names[i][1], rank->job->size));
    }
}

static bool start_rank(struct launch *launch, struct rank *rank, uint64_t launcher)
{
    const struct job *job = rank->job;
    set_variable(&launch->environment, format(BOOT_TICKET_VARIABLE "=" BOOT_TICKET_FORMAT, launcher,
                                              job->number, rank->number));
    tell_place(&launch->environment, rank);
    launch->reads_input = job->number == 0 && rank->number == 0;

    char tag[32] = "";
    if (inherited.options->tag_output && job->number == 0)
        snprintf(tag, sizeof tag, "[%d] ", rank->number);
    else if (inherited.options->tag_output)
        snprintf(tag, sizeof tag, "[%d.%d] ", job->number, rank->number);
    if (!output_open(tag, launch->reads_input, launch->output))
        return false;

    pid_t pid = fork();
    if (pid == 0) {
        struct mishap mishap = {.step = become_rank(launch), .rank = rank->number};
        mishap.error = errno;
        _exit(write(launch->mishaps, &mishap, sizeof mishap) < 0 ? EXIT_FAILURE : EXIT_CANNOT_RUN);
    }
    close(launch->output[0]);
    close(launch->output[1]);
    if (pid > 0)
        rank_started(rank, pid);
    return pid > 0;
}

// Returns once every rank runs its program, or one has failed to.
static struct mishap start_ranks(struct job *job, const struct programs *programs,
                                 const struct binding *bindings, uint64_t launcher)
{
    int mishaps[2];
    if (pipe2(mishaps, O_CLOEXEC))
        return (struct mishap){AT_CREATION, 0, .error = errno};
    struct mishap mishap = {.step = NO_MISHAP};
    struct launch launch = {.mishaps = mishaps[1], .parent = getpid()};
    for (int i = 0; i < job->size && !mishap.step; i++) {
        const struct program *program = &programs->items[job->ranks[i].appnum];
        if (program->has_ended)
            continue;
        const char *obstacle = program != launch.program ? prepare_program(&launch, program) : NULL;
        launch.binding = &bindings[i];
        if (obstacle)
            mishap = (struct mishap){AT_LIBRARY, i, .obstacle = obstacle};
        else if (!start_rank(&launch, &job->ranks[i], launcher))
            mishap = (struct mishap){AT_CREATION, i, .error = errno};
    }
    words_free(&launch.environment);
    words_free(&launch.fallbacks);
    close(mishaps[1]);
    if (!mishap.step && read(mishaps[0], &mishap, sizeof mishap) < 0)
        mishap = (struct mishap){AT_CREATION, 0, .error = errno};
    close(mishaps[0]);
    return mishap;
}

static void describe(struct mishap mishap, const struct program *program,
                     struct start_failure *failure)
{
    const char *reason = mishap.obstacle ? mishap.obstacle : strerror(mishap.error);
    failure->status = EXIT_CANNOT_RUN;
    if (mishap.step == AT_EXEC || mishap.step == AT_LIBRARY) {
        failure->status = mishap.error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
        snprintf(failure->line, sizeof failure->line, "rank %d cannot run '%s': %s", mishap.rank,
                 program->arguments.items[0], reason);
    } else if (mishap.step == AT_DIRECTORY) {
        snprintf(failure->line, sizeof failure->line, "rank %d cannot enter the directory '%s': %s",
                 mishap.rank, program->directory, reason);
    } else if (mishap.step == AT_BINDING) {
        snprintf(failure->line, sizeof failure->line, "cannot bind rank %d: %s; try --bind-to none",
                 mishap.rank, reason);
    } else {
        snprintf(failure->line, sizeof failure->line,
                 "cannot start rank %d: %s; start fewer ranks or raise `ulimit %s`", mishap.rank,
                 reason, mishap.error == EMFILE ? "-n" : "-u");
    }
}

struct job *start_job(const struct programs *programs, uint64_t launcher,
                      struct start_failure *failure)
{
    long size = programs_ranks(programs);
    if (size < 1 || size > MOST_RANKS) {
        failure->status = EXIT_CANNOT_RUN;
        snprintf(failure->line, sizeof failure->line,
                 "cannot start %ld ranks: Linux allows at most %d processes", size, MOST_RANKS);
        return NULL;
    }
    struct job *job = job_create(programs);
    struct binding *bindings = allocate((size_t)size, sizeof *bindings);
    const struct options *options = inherited.options;
    // Spawned jobs share the machine with their parents, and are left to the scheduler.
    bool planned = job->number > 0 ||
                   binding_plan(options->bind_to, bindings, job->size, options->report_bindings);
    struct mishap mishap = planned ? start_ranks(job, programs, bindings, launcher)
                                   : (struct mishap){AT_BINDING, 0, .error = errno};
    for (int i = 0; i < job->size; i++)
        CPU_FREE(bindings[i].mask);
    free(bindings);
    if (!mishap.step)
        return job;
    describe(mishap, &programs->items[job->ranks[mishap.rank].appnum], failure);
    job_cancel(job);
    return NULL;
}
