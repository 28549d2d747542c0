// Reaches every process below this one, by the parents that /proc shows.
#include "descendants.h"

#include "common.h"
#include "starters.h"

#include <dirent.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

// 0 if the process has gone.
static pid_t parent_of(pid_t pid)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    FILE *file = fopen(text, "re");
    if (!file)
        return 0;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    const char *name_end = strrchr(text, ')'); // pid (name) S parent
    return name_end ? (pid_t)strtol(name_end + strlen(") S"), NULL, 10) : 0;
}

static bool spares_starters = true;

static bool descends_from(pid_t pid, pid_t ancestor)
{
    while (pid > 0 && !(spares_starters && is_starter(pid)))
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
    DIR *processes = proc_is_ours() ? opendir("/proc") : NULL;
    if (!processes)
        return 0;
    // Find them all first: a death in the middle would cut the path from a child up to us.
    pid_t self = getpid(), *found = NULL;
    size_t count = 0;
    for (struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && descends_from(pid, self)) {
            found = checked(reallocarray(found, count + 1, sizeof *found));
            found[count++] = pid;
        }
    }
    closedir(processes);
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
            starter_reaped(reaped, status);
        if (reaped < 0 || descendants_signal(SIGKILL) == 0)
            return;
        usleep(1000);
    }
}

void descendants_destroy_all(void)
{
    spares_starters = false;
    descendants_destroy();
}
