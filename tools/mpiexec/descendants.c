// Finds and signals all descendants of this process, through the parent ids in /proc.
#include "mpiexec/descendants.h"

#include "image/files.h"
#include "mpiexec/remote/remote_launchers.h"

#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PARENT_FIELD = 4 }; // of /proc/PID/stat; 0 if the process has gone

// A traced zombie cannot be reaped until the debugger detaches, which may never happen.
static bool is_dead_in_a_debugger(pid_t pid)
{
    scoped char *status = read_text(proc_path(pid, "status"));
    return strstr(status, "\nState:\tZ") && number_after(status, "TracerPid:", 10);
}

static bool spares_remote_launchers = true;

static bool descends_from(pid_t pid, pid_t ancestor)
{
    while (pid > 0 && !(spares_remote_launchers && is_remote_launcher(pid)))
        if ((pid = (pid_t)read_proc_stat(proc_path(pid, "stat")).field[PARENT_FIELD]) == ancestor)
            return true;
    return false;
}

// The /proc of another pid namespace would name the wrong processes.
static bool proc_is_ours(void)
{
    char self[16] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

int descendants_signal(int signal)
{
    if (!proc_is_ours())
        return 0;
    // Find them all before signalling any, because a death breaks the chain of parents up to us.
    scoped pid_t *found = list_numbers("/proc");
    size_t count = 0;
    for (const pid_t *pid = found; *pid >= 0; pid++)
        if (descends_from(*pid, getpid()) && !is_dead_in_a_debugger(*pid))
            found[count++] = *pid;
    int reached = 0;
    for (size_t i = 0; i < count; i++)
        reached += kill(found[i], signal) == 0;
    return reached;
}

void descendants_destroy(void)
{
    for (;;) {
        pid_t reaped;
        int status;
        while ((reaped = waitpid(-1, &status, WNOHANG)) > 0)
            remote_launcher_reaped(reaped, status);
        if (reaped < 0 || descendants_signal(SIGKILL) == 0)
            return;
        usleep(1000);
    }
}

void descendants_destroy_all(void)
{
    spares_remote_launchers = false;
    descendants_destroy();
}
