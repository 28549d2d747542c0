// Carries the standard input to a rank 0 on another node.
#include "copier.h"

#include "start.h"

#include <err.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { BACKGROUND_NAP = 100 }; // milliseconds

static pid_t copier;

// In the background, reading a terminal fails until the job is brought to the front. It must not
// stop the job, for rank 0 may never read.
static ssize_t read_input(char *buffer, size_t size)
{
    for (;;) {
        // A read that was waiting at Ctrl-Z could still take a line that is meant for the shell.
        poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
        const ssize_t got = read(STDIN_FILENO, buffer, size);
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
    for (ssize_t got; (got = read_input(buffer, sizeof buffer)) > 0;)
        for (ssize_t done = 0, written; done < got; done += written)
            if ((written = write(STDOUT_FILENO, buffer + done, (size_t)(got - done))) < 0)
                _exit(EXIT_SUCCESS);
    _exit(EXIT_SUCCESS);
}

void copier_start(int from, int to)
{
    copier_stop();
    copier = fork();
    if (copier == 0)
        copy(from, to);
    if (copier < 0)
        err(EXIT_FAILURE, "cannot start a process");
    close(to);
}

void copier_reaped(pid_t pid)
{
    if (pid == copier)
        copier = 0;
}

void copier_stop(void)
{
    if (copier > 0)
        kill(copier, SIGKILL);
}
