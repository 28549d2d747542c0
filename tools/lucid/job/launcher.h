// Finds a supervisor, the process of mpiexec that is the parent of one node's ranks.
#pragma once

#include "common/boot_protocol.h"

#include <stdint.h>
#include <sys/types.h>

// Returns the oldest supervisor among the process and its descendants, or 0.
pid_t supervisor_below(pid_t pid);
// Like supervisor_below, but falls back to the nearest one among the process's ancestors.
pid_t find_supervisor(pid_t pid);

// Returns the name of the supervisor's listening socket, or 0 if it has none or the pid is 0.
uint64_t socket_of(pid_t pid);

// Sends a request about a process to that process's supervisor. Returns the connection, or -1.
int ask_supervisor(pid_t pid, enum boot_request_kind kind, int attached);
