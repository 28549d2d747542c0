// The commands that start agents.
#include "starters.h"

#include "base/compiler.h"
#include "nodes.h"
#include "output.h"
#include "post.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/queue.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_NOT_FOUND = 127 };

struct starter {
    pid_t pid;
    char *name;
    int *nodes, count;
    LIST_ENTRY(starter) link;
};

static LIST_HEAD(, starter) starters;

static char *own_path(void)
{
    char *path = realpath("/proc/self/exe", NULL);
    if (!path)
        err(EXIT_FAILURE, "cannot find where this command is installed: /proc/self/exe");
    return path;
}

static _Noreturn void become_starter(char **command, int input, int errors, int mishaps)
{
    setsid(); // with no terminal, ssh fails where it would wait for a password
    prctl(PR_SET_CHILD_SUBREAPER, 1); // a connection that ssh keeps for later is no straggler
    dup2(input, STDIN_FILENO);
    dup2(errors, STDOUT_FILENO); // a login script's words are not the job's output
    dup2(errors, STDERR_FILENO);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvp(command[0], command);
    _exit(write(mishaps, &errno, sizeof errno) < 0 ? EXIT_FAILURE : EXIT_NOT_FOUND);
}

// Returns its pid, or -1 with errno set.
static pid_t run(char **command, int node)
{
    struct invitation copy = invitation;
    copy.node = node;
    int input[2], mishaps[2], output[2];
    if (pipe2(input, O_CLOEXEC) || pipe2(mishaps, O_CLOEXEC) || !output_open("", false, output) ||
        write(input[1], &copy, sizeof copy) < 0)
        err(EXIT_FAILURE, "cannot start an agent (raise `ulimit -n`)");
    const pid_t pid = fork();
    if (pid == 0)
        become_starter(command, input[0], output[1], mishaps[1]);
    int error = pid < 0 ? errno : 0;
    for (int i = 0; i < 2; i++) {
        close(input[i]);
        close(output[i]);
    }
    close(mishaps[1]);
    const bool has_failed = read(mishaps[0], &error, sizeof error) != 0 || pid < 0;
    close(mishaps[0]);
    errno = error;
    return has_failed ? -1 : pid;
}

// Frees the command.
static void start(struct words *command, const int *numbers, int count, bool by_name)
{
    const pid_t pid = run(command->items, by_name ? NODE_BY_NAME : numbers[0]);
    if (pid < 0) {
        char how[320];
        snprintf(how, sizeof how, "cannot run '%.200s': %s", command->items[0], strerror(errno));
        post_text(ROOT, no_show, how, numbers[0]);
    } else {
        struct starter *starter = allocate(1, sizeof *starter);
        *starter = (struct starter){pid, format("%s", basename(command->items[0])),
                                    allocate((size_t)count, sizeof *numbers), .count = count};
        memcpy(starter->nodes, numbers, (size_t)count * sizeof *numbers);
        LIST_INSERT_HEAD(&starters, starter, link);
    }
    words_free(command);
}

// Our own path is all that the remote shell sees. This quoting holds in sh, csh and fish.
static char *shell_command(const char *path)
{
    struct bytes text = {0};
    bytes_add(&text, "exec '", strlen("exec '"));
    for (; *path; path++)
        if (strchr("'\\!", *path))
            bytes_add(&text, (char[]){'\'', '\\', *path, '\''}, 4);
        else
            bytes_add(&text, path, 1);
    bytes_add(&text, "' " AGENT_OPTION, sizeof "' " AGENT_OPTION);
    return text.memory;
}

void hear_summons(const struct summons *message, struct delivery delivery)
{
    struct words command = {0};
    char *path = own_path();
    if (message->is_neighbour) {
        words_add(&command, path);
        words_add(&command, AGENT_OPTION);
    } else {
        for (size_t i = 0; i < self.reach.ssh.count; i++)
            words_add(&command, self.reach.ssh.items[i]);
        words_add(&command, delivery.tail);
        words_take(&command, shell_command(path));
    }
    free(path);
    start(&command, &message->node, 1, false);
}

void start_by_slurm(const int *numbers, int count)
{
    // One task on each host, with all that the job has there, beside any other step.
    static const char *const fixed[] = {"srun",
                                        "--ntasks-per-node=1",
                                        "--overlap",
                                        "--whole",
                                        "--mpi=none",
                                        "--input=all",
                                        "--export=ALL",
                                        "--wait=0",
                                        "--kill-on-bad-exit=0",
                                        "--chdir=/",
                                        "--job-name=mpiexec",
                                        "--quiet"};
    // These are meant for the user's own steps. Ranks get their environment from a copy.
    static const char *const unwanted[] = {
        "SLURM_CPU_BIND", "SLURM_MEM_BIND",     "SLURM_DISTRIBUTION",  "SLURM_LABELIO",
        "SLURM_EXACT",    "SRUN_CPUS_PER_TASK", "SLURM_CPUS_PER_TASK", "SLURM_TRES_PER_TASK"};
    for (size_t i = 0; i < length_of(unwanted); i++)
        unsetenv(unwanted[i]);
    struct words command = {0};
    for (size_t i = 0; i < length_of(fixed); i++)
        words_add(&command, fixed[i]);
    words_take(&command, format("--nodes=%d", count));
    words_take(&command, format("--ntasks=%d", count));
    struct bytes list = {0};
    for (int i = 0; i < count; i++) {
        bytes_add(&list, nodes[numbers[i]].host, strlen(nodes[numbers[i]].host));
        bytes_add(&list, i + 1 < count ? "," : "", 1);
    }
    words_take(&command, format("--nodelist=%s", list.memory));
    bytes_free(&list);
    words_take(&command, own_path());
    words_add(&command, AGENT_OPTION);
    start(&command, numbers, count, true);
}

static struct starter *starter_with_pid(pid_t pid)
{
    struct starter *starter = LIST_FIRST(&starters);
    while (starter && starter->pid != pid)
        starter = LIST_NEXT(starter, link);
    return starter;
}

// One that ends well may have left its agent running in the background.
void starter_reaped(pid_t pid, int status)
{
    struct starter *starter = starter_with_pid(pid);
    if (!starter)
        return;
    char how[320];
    snprintf(how, sizeof how, "%.200s %s %d", starter->name,
             WIFSIGNALED(status) ? "was killed by signal" : "exited with status",
             WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
    for (int i = 0; status != 0 && i < starter->count; i++)
        post_text(ROOT, no_show, how, starter->nodes[i]);
    LIST_REMOVE(starter, link);
    free(starter->name);
    free(starter->nodes);
    free(starter);
}

bool is_starter(pid_t pid)
{
    return starter_with_pid(pid);
}

bool starters_are_running(void)
{
    return !LIST_EMPTY(&starters);
}
