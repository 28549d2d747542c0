// Carries the standard input to a rank 0 on another node.
#include "copier.h"

#include "common.h"
#include "start.h"

#include <err.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { BACKGROUND_NAP = 100 }; // milliseconds

static pid_t copier;
static int destination = -1; // we close it, once the copier has found the input's end

// Shared with the copier.
static struct progress {
    _Atomic int64_t count;
    _Atomic bool is_busy;
} * progress;

// In the background, reading a terminal fails until the job is brought to the front. It must not
// stop the job, for rank 0 may never read.
static ssize_t read_input(char *buffer, size_t size)
{
    for (;;) {
        // A read that was waiting at Ctrl-Z could still take a line that is meant for the shell.
        poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
        progress->is_busy = true;
        const ssize_t got = read(STDIN_FILENO, buffer, size);
        progress->is_busy = got > 0;
        if (got < 0 && errno == EIO && tcgetpgrp(STDIN_FILENO) > 0)
            poll(NULL, 0, BACKGROUND_NAP);
        else if (got >= 0 || errno != EAGAIN)
            return got;
    }
}

static _Noreturn void copy(int from, int to)
{
    static char buffer[64 << 10];
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "lucid-input");
    start_join_users_group();
    signal(SIGTTIN, SIG_IGN);
    sigset_t stop; // after Ctrl-Z, what is typed is the shell's
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    dup2(from, STDIN_FILENO);
    dup2(to, STDOUT_FILENO);
    closefrom(STDERR_FILENO);
    ssize_t got;
    while ((got = read_input(buffer, sizeof buffer)) > 0) {
        for (ssize_t done = 0, written; done < got; done += written)
            if ((written = write(STDOUT_FILENO, buffer + done, (size_t)(got - done))) < 0)
                _exit(EXIT_FAILURE);
        progress->count += got;
        progress->is_busy = false;
    }
    _exit(got < 0 && errno == ECONNRESET ? EXIT_FAILURE : EXIT_SUCCESS);
}

// A socket that is closed so is reset, which its reader can tell from an end.
static void close_by_reset(bool resets)
{
    setsockopt(destination, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = resets},
               sizeof(struct linger));
}

void copier_start(int from, int to)
{
    copier_stop();
    close(destination);
    destination = to;
    close_by_reset(true);
    progress = progress ? progress : allocate_shared(sizeof *progress);
    copier = fork();
    if (copier == 0)
        copy(from, to);
    if (copier < 0)
        err(EXIT_FAILURE, "cannot start a process");
}

void copier_reaped(pid_t pid, int status)
{
    if (pid != copier)
        return;
    copier = 0;
    if (status == 0) {
        close_by_reset(false);
        close(destination);
        destination = -1;
    }
}

int64_t copier_count(void)
{
    return !progress ? 0 : progress->is_busy ? -1 : progress->count;
}

void copier_stop(void)
{
    if (copier > 0)
        kill(copier, SIGKILL);
}
