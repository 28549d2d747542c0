// Finds the part of mpiexec that serves a node, its keeper, from a process id.
#pragma once

#include "common/boot_protocol.h"

#include <stdint.h>
#include <sys/types.h>

// The oldest at or below the process; 0 if there is none.
pid_t node_server_below(pid_t pid);
// That, or else the nearest above it.
pid_t find_node_server(pid_t pid);

// The name of the socket that it listens on, or 0.
uint64_t socket_of(pid_t server);

// Sends a request about a process to the keeper that has it. Returns the connection, or -1.
int ask_node_server(pid_t pid, enum boot_request_kind kind, int attached);
