// Finds a node server from a process id. That is the process of mpiexec that serves one node's
// ranks; ps shows it as lucid-keeper.
#pragma once

#include "common/boot_protocol.h"

#include <stdint.h>
#include <sys/types.h>

// Returns the oldest node server among the process and its descendants, or 0.
pid_t node_server_below(pid_t pid);
// Like node_server_below, but falls back to the nearest one among the process's ancestors.
pid_t find_node_server(pid_t pid);

// Returns the name of the socket that it listens on, or 0, which is also the result for pid 0.
uint64_t socket_of(pid_t server);

// Sends a request about a process to that process's node server. Returns the connection, or -1.
int ask_node_server(pid_t pid, enum boot_request_kind kind, int attached);
