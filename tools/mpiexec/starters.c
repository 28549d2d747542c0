// The commands that start agents.
#include "starters.h"

#include "common/compiler.h"
#include "common/log.h"
#include "nodes.h"
#include "output.h"
#include "post.h"
#include "slurm.h"
#include "start.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

struct starter {
    pid_t pid;
    char *name;
    int *nodes, count;
    struct words files; // copies of the invitation, for a command that passes no input on
    bool yields_to_ssh; // if it fails
    LIST_ENTRY(starter) link;
};

static LIST_HEAD(, starter) starters;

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

static void remove_files(struct words *files)
{
    for (size_t i = 0; i < files->count; i++)
        unlink(files->items[i]);
    words_free(files);
}

// Frees the command, and takes over the files. Returns NULL if the command cannot run.
static struct starter *start(struct words *command, struct words files, const int *numbers,
                             int count, bool by_name)
{
    const pid_t pid = run(command->items, by_name ? NODE_BY_NAME : numbers[0]);
    log_debug("remote launcher: running %s for %d of the agents, from node %d on",
              command->items[0], count, numbers[0]);
    struct starter *starter = NULL;
    if (pid < 0) {
        char how[320];
        snprintf(how, sizeof how, "cannot run '%.200s': %s", command->items[0], strerror(errno));
        remove_files(&files);
        post_text(ROOT, no_show, how, numbers[0]);
    } else {
        starter = allocate(1, sizeof *starter);
        *starter =
            (struct starter){pid, format("%s", basename(command->items[0])),
                             allocate((size_t)count, sizeof *numbers), count, .files = files};
        memcpy(starter->nodes, numbers, (size_t)count * sizeof *numbers);
        LIST_INSERT_HEAD(&starters, starter, link);
    }
    words_free(command);
    return starter;
}

// Only the user can read these. Any of the folders may turn out not to be shared, or not writable.
static struct words write_invitations(int node)
{
    const char *folders[] = {getenv("HOME"), getenv("PBS_O_WORKDIR")};
    struct invitation copy = invitation;
    copy.node = node;
    struct words files = {0};
    for (size_t i = 0; i < length_of(folders); i++) {
        if (!starts_with(folders[i], "/"))
            continue;
        char *path = format("%s/.lucid-agent-XXXXXX", folders[i]);
        const int fd = mkostemp(path, O_CLOEXEC);
        const bool is_written = fd >= 0 && write(fd, &copy, sizeof copy) == sizeof copy;
        if (fd >= 0 && close(fd) == 0 && is_written)
            words_add(&files, path);
        else if (fd >= 0)
            unlink(path);
        free(path);
    }
    return files;
}

void starter_take_input(char **paths)
{
    int fd = -1;
    for (char **path = paths; *path && fd < 0; path++)
        fd = open(*path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || dup2(fd, STDIN_FILENO) < 0)
        err(EXIT_FAILURE, "under PBS, the hosts must share $HOME or $PBS_O_WORKDIR: %s", *paths);
    close(fd);
    for (char **path = paths; *path; path++)
        if (starts_with(basename(*path), ".lucid-agent-"))
            unlink(*path);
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

// PBS's commands run their arguments with no shell, and give the task no input. Whether those of
// LSF and Grid Engine use a shell is up to the site, so they get no quotes that are not needed.
static struct starter *start_on(const struct words *means, const char *host, int node)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789/._+-";
    const char *name = basename(means->items[0]);
    const bool is_pbs = is_among(name, " pbs_tmrsh pbsdsh ");
    struct words command = {0}, files = is_pbs ? write_invitations(node) : (struct words){0};
    words_add_all(&command, means);
    words_add(&command, host);
    char *path = own_path();
    if (is_pbs || (is_among(name, " blaunch qrsh ") && !path[strspn(path, plain)])) {
        words_add(&command, path);
        words_add(&command, AGENT_OPTION);
    } else {
        words_take(&command, shell_command(path));
    }
    free(path);
    words_add_all(&command, &files);
    return start(&command, files, &node, 1, false);
}

void hear_summons(const struct summons *message, struct delivery delivery)
{
    if (!message->is_neighbour) {
        start_on(&self.reach.ssh, delivery.tail, message->node);
        return;
    }
    struct words command = {0};
    words_take(&command, own_path());
    words_add(&command, AGENT_OPTION);
    start(&command, (struct words){0}, &message->node, 1, false);
}

void start_by_scheduler(int number)
{
    struct starter *starter = start_on(&self.reach.by_scheduler, nodes[number].host, number);
    if (starter)
        starter->yields_to_ssh = true;
}

static void start_step(struct step_shape shape, const int *numbers, int count)
{
    struct bytes list = {0};
    for (int i = 0; i < count; i++) {
        bytes_add(&list, nodes[numbers[i]].host, strlen(nodes[numbers[i]].host));
        bytes_add(&list, i + 1 < count ? "," : "", 1);
    }
    struct words command = slurm_step_command(shape, list.memory, count);
    bytes_free(&list);
    words_take(&command, own_path());
    words_add(&command, AGENT_OPTION);
    start(&command, (struct words){0}, numbers, count, true);
}

void start_by_slurm(const int *numbers, int count)
{
    struct step_shape *shapes = allocate((size_t)count, sizeof *shapes);
    bool *is_started = allocate((size_t)count, sizeof *is_started);
    int *members = allocate((size_t)count, sizeof *members);
    for (int i = 0; i < count; i++)
        shapes[i] = slurm_step_shape(nodes[numbers[i]].host);
    for (int first = 0; first < count; first++) {
        if (is_started[first])
            continue;
        int size = 0;
        for (int i = first; i < count; i++) {
            if (shapes[i].component != shapes[first].component ||
                shapes[i].gpus != shapes[first].gpus || (i > first && shapes[first].is_alone))
                continue;
            members[size++] = numbers[i];
            is_started[i] = true;
        }
        start_step(shapes[first], members, size);
    }
    free(members);
    free(is_started);
    free(shapes);
}

// A scheduler refuses a host that it has not granted, and Grid Engine may be set to refuse all.
static bool try_ssh(const struct starter *failed, const char *how)
{
    struct node *node = failed->yields_to_ssh ? &nodes[failed->nodes[0]] : NULL;
    if (!node || node->state != NODE_SUMMONED || node->link.watch.fd >= 0)
        return false;
    warnx("note: %s for the host %s; trying ssh", how, node->host);
    node->link.silent_ticks = 0;
    start_on(&self.reach.ssh, node->host, failed->nodes[0]);
    return true;
}

// One that ends well may have left its agent running in the background.
void starter_reaped(pid_t pid, int status)
{
    struct starter *starter = LIST_FIND(&starters, pid, pid);
    if (!starter)
        return;
    char how[320];
    snprintf(how, sizeof how, "%.200s %s %d", starter->name,
             WIFSIGNALED(status) ? "was killed by signal" : "exited with status",
             WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
    const bool has_failed = status != 0 && !try_ssh(starter, how);
    for (int i = 0; has_failed && i < starter->count; i++)
        post_text(ROOT, no_show, how, starter->nodes[i]);
    LIST_REMOVE(starter, link);
    remove_files(&starter->files);
    free(starter->name);
    free(starter->nodes);
    free(starter);
}

bool is_starter(pid_t pid)
{
    return LIST_FIND(&starters, pid, pid);
}

bool starters_are_running(void)
{
    return !LIST_EMPTY(&starters);
}
