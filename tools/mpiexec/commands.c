// Runs other commands from mpiexec.
#include "mpiexec/commands.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

pid_t run_command(char *const *command, char *const *environment, int input, int output)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    if (input >= 0)
        posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
    else
        posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    pid_t pid;
    const int error = posix_spawnp(&pid, command[0], &files, NULL, command, environment);
    posix_spawn_file_actions_destroy(&files);
    errno = error;
    return error ? 0 : pid;
}

// `lucid` inherits our blocked signals, so it survives the Ctrl-C that ends the job it reports on.
pid_t run_lucid(const struct words *arguments, char *variable, int input, int output)
{
    scoped_words struct words command = {0}, environment = {0};
    scoped char *prefix = install_prefix();
    words_take(&command, format("%s/bin/lucid", prefix));
    words_add_all(&command, arguments);
    for (char **own = environ; *own; own++)
        words_add(&environment, *own);
    if (variable)
        set_variable(&environment, variable);
    const pid_t pid = run_command(command.items, environment.items, input, output);
    if (!pid)
        warn("cannot run %s", command.items[0]);
    return pid;
}
