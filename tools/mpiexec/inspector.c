// Has `lucid` look at the command line's job.
#include "inspector.h"

#include "common.h"
#include "shm/job.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { EXIT_USAGE = 2 };

// The path is made absolute, as ranks may start in another directory.
static char *variable_for_file(const char *name, const char *path)
{
    const char *slash = strrchr(path, '/');
    char *folder = slash ? checked(strndup(path, slash + 1 - path)) : format(".");
    char *absolute = realpath(folder, NULL);
    struct stat file;
    const bool exists = stat(path, &file) == 0;
    if (exists && S_ISDIR(file.st_mode))
        errx(EXIT_USAGE, "cannot write %s: it is a directory", path);
    if (!absolute || access(exists ? path : absolute, W_OK) != 0)
        err(EXIT_USAGE, "cannot write %s", path);
    char *variable = format("%s=%s/%s", name, absolute, slash ? slash + 1 : path);
    free(absolute);
    free(folder);
    return variable;
}

char *variable_for_report(const char *given, char **argv, int *next)
{
    static const char *const endings[] = {".json", ".html", ".htm", ".txt"};
    for (size_t i = 0; !given && argv[*next] && i < length_of(endings); i++)
        if (*argv[*next] != '-' && has_ending(argv[*next], endings[i]))
            given = argv[(*next)++];
    if (!given || !*given || strcmp(given, "-") == 0)
        return format("LUCID_REPORT=-");
    return variable_for_file("LUCID_REPORT", given);
}

char *variable_for_trace(const char *given)
{
    if (!has_ending(given, ".json") && !has_ending(given, ".otf2"))
        errx(EXIT_USAGE, "--trace is '%s'; it takes a file that ends in .json or .otf2", given);
    return variable_for_file("LUCID_TRACE", given);
}

static int kept = -1;

void inspector_keep(int segment)
{
    close(kept);
    kept = fcntl(segment, F_DUPFD_CLOEXEC, 0);
}

bool inspector_has_job(void)
{
    struct segment_header header;
    return pread(kept, &header, sizeof header, 0) == sizeof header && load_relaxed(&header.size);
}

bool inspector_has_records(void)
{
    struct segment_header header;
    return pread(kept, &header, sizeof header, 0) == sizeof header &&
           load_relaxed(&header.is_recorded);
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
