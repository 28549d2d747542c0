// Runs the `lucid` command from mpiexec.
#include "mpiexec/run_lucid.h"

#include "common/inspect/segment.h"
#include "mpiexec/server/server.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <unistd.h>

enum job_progress first_job_progress(void)
{
    struct segment_view header;
    if (pread(server_first_segment(), &header, sizeof header, 0) != sizeof header || !header.size)
        return JOB_NOT_STARTED;
    return header.is_recorded ? JOB_RECORDED : JOB_STARTED;
}

// The command inherits our blocked signals, so that the Ctrl-C that ends a job does not end its
// report.
pid_t run_lucid(const struct words *arguments, char *variable, int input, int output)
{
    struct words command = {0}, environment = {0};
    char *prefix = install_prefix();
    words_take(&command, format("%s/bin/lucid", prefix));
    free(prefix);
    words_add_all(&command, arguments);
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

// In a job with other nodes, the command gets a ticket so that it can send BOOT_COLLECT.
pid_t run_lucid_on_job(const char *command)
{
    const struct words arguments = {(char *[]){(char *)command, "-"}, 2};
    return run_lucid(&arguments, server_is_alone() ? NULL : server_ticket(0, 0),
                     server_first_segment(), STDOUT_FILENO);
}
