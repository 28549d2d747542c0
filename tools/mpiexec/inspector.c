// Has `lucid` look at the command line's job.
#include "inspector.h"

#include "common.h"
#include "shm/job.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <unistd.h>

static int kept = -1;

void inspector_keep(int segment)
{
    close(kept);
    kept = fcntl(segment, F_DUPFD_CLOEXEC, 0);
}

static struct segment_header read_header(void)
{
    struct segment_header header;
    return pread(kept, &header, sizeof header, 0) == sizeof header ? header
                                                                   : (struct segment_header){0};
}

bool inspector_has_job(void)
{
    return read_header().size;
}

bool inspector_has_records(void)
{
    return read_header().is_recorded;
}

// It inherits our blocked signals: a first Ctrl-C ends the job, and must not end its report.
pid_t inspector_start(const char *command)
{
    char *prefix = install_prefix(), *path = format("%s/bin/lucid", prefix);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, kept, STDIN_FILENO);
    pid_t pid = 0;
    errno = posix_spawn(&pid, path, &files, NULL, (char *[]){path, (char *)command, "-", NULL},
                        environ);
    if (errno)
        warn("cannot run %s", path);
    posix_spawn_file_actions_destroy(&files);
    free(path);
    free(prefix);
    return pid;
}
