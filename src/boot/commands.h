// Where the library finds the commands that were installed with it.
#pragma once

#include <limits.h>
#include <sys/types.h>

// A path for posix_spawnp. A program that has the library built in gets the bare name.
void command_locate(const char *name, char path[PATH_MAX]);

// The first argument names the command, and NULL ends them. It reads `input`, and gets no other
// descriptor than the standard ones. Returns an errno.
int command_start(pid_t *pid, const char *const *arguments, int input, int output);
