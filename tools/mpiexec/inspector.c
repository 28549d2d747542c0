// Has `lucid` look at the command line's job.
#include "inspector.h"

#include "server.h"
#include "transport/shm/job.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

static bool read_header(struct segment_header *header)
{
    return pread(server_first_segment(), header, sizeof *header, 0) == sizeof *header;
}

bool inspector_has_job(void)
{
    struct segment_header header;
    return read_header(&header) && load_relaxed(&header.size);
}

bool inspector_has_records(void)
{
    struct segment_header header;
    return read_header(&header) && load_relaxed(&header.is_recorded);
}

// It inherits our blocked signals: a first Ctrl-C ends the job, and must not end its report.
pid_t run_lucid(const struct words *arguments, char *variable, int input, int output)
{
    struct words command = {0}, environment = {0};
    char *prefix = install_prefix();
    words_take(&command, format("%s/bin/lucid", prefix));
    free(prefix);
    for (size_t i = 0; i < arguments->count; i++)
        words_add(&command, arguments->items[i]);
    for (char **own = environ; *own; own++)
        words_add(&environment, *own);
    if (variable)
        set_variable(&environment, variable);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    if (input >= 0)
        posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
    else
        posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    pid_t pid = 0;
    errno = posix_spawn(&pid, command.items[0], &files, NULL, command.items, environment.items);
    if (errno)
        warn("cannot run %s", command.items[0]);
    posix_spawn_file_actions_destroy(&files);
    words_free(&command);
    words_free(&environment);
    return pid;
}

// With a ticket it can survey the other nodes.
pid_t inspector_start(const char *command)
{
    const struct words arguments = {(char *[]){(char *)command, "-"}, 2};
    return run_lucid(&arguments, server_is_alone() ? NULL : server_ticket(0, 0),
                     server_first_segment(), STDOUT_FILENO);
}
