// Finds and runs the commands that were installed with the library.
#pragma once

#include <limits.h>
#include <sys/types.h>

// Gives the command's path, for posix_spawnp. A statically linked program gets the bare name.
void command_locate(const char *name, char path[PATH_MAX]);

// Runs the command arguments[0], with `input` and `output` as its standard input and output. It
// inherits only the standard descriptors. `arguments` ends with NULL. Returns 0 or an errno.
int command_start(pid_t *pid, const char *const *arguments, int input, int output);
