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

// Returns 0 if the process has gone.
static pid_t parent_of(pid_t pid)
{
    char *text = read_text(proc_path(pid, "stat"));
    const char *name_end = strrchr(text, ')'); // pid (name) S parent
    const pid_t parent = name_end ? (pid_t)strtol(name_end + strlen(") S"), NULL, 10) : 0;
    free(text);
    return parent;
}

// A traced zombie cannot be reaped until the debugger detaches, which may never happen.
static bool is_dead_in_a_debugger(pid_t pid)
{
    char *status = read_text(proc_path(pid, "status"));
    const bool is = strstr(status, "\nState:\tZ") && number_after(status, "TracerPid:", 10);
    free(status);
    return is;
}

static bool spares_remote_launchers = true;

static bool descends_from(pid_t pid, pid_t ancestor)
{
    while (pid > 0 && !(spares_remote_launchers && is_remote_launcher(pid)))
        if ((pid = parent_of(pid)) == ancestor)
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
    // Find them all before signalling, because a death would break the chain of parents that leads
    // to us.
    pid_t self = getpid(), *found = list_numbers("/proc");
    size_t count = 0;
    for (const pid_t *pid = found; *pid >= 0; pid++)
        if (descends_from(*pid, self) && !is_dead_in_a_debugger(*pid))
            found[count++] = *pid;
    int reached = 0;
    for (size_t i = 0; i < count; i++)
        reached += kill(found[i], signal) == 0;
    free(found);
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
