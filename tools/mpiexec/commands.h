// Starts other commands from mpiexec, without waiting for them. The descriptors `input` and
// `output` become the command's standard input and output. An `input` of -1 means /dev/null.
#pragma once

#include "common.h"

#include <sys/types.h>

// Starts a command. Returns the pid, or 0 with errno set.
pid_t run_command(char *const *command, char *const *environment, int input, int output);

// Starts `lucid` with these arguments. `variable` is NULL or an extra NAME=VALUE, which is freed.
// Returns the pid, or 0 after a warning.
pid_t run_lucid(const struct words *arguments, char *variable, int input, int output);
