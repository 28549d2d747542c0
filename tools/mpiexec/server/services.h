// The services to which server.c hands requests.
#pragma once

#include "mpiexec/job.h"

#include <stdint.h>
#include <sys/types.h>

// The directory of the ranks' network addresses (BOOT_DIRECTORY).

// Takes ownership of a connection that has asked for the directory.
void directory_serve(int socket);

// Answers the pending look-ups of a rank of this node, if it has published its address or has
// ended.
void directory_answer_pending(struct rank *rank);

// Connections to local sockets on other nodes (BOOT_CONNECT).

// Takes ownership of the connection that made the request.
void relay_connect(int socket, uint64_t name);

// Runs `lucid` on each node of a job, and collects its output (BOOT_COLLECT).

// Takes ownership of the requester's connection and of its file of arguments.
void collect_on_request(int socket, int job, int arguments);

// Starts measuring this node's clock against the root's. An agent calls it at its start, for the
// first reading.
void collect_read_clock(void);

void collect_reaped(pid_t pid, int wait_status);

// Closes the connections of all requesters on this node, because a lost node will never answer.
void collect_abandon(void);

// Reads ranks' memory on behalf of `lucid`, which Yama allows to trace only its own descendants.

// These answer BOOT_MEMORY and BOOT_BACKTRACE, and take ownership of the descriptors.
void tracing_lend_memory(int socket, pid_t pid);
void tracing_backtrace(int socket, pid_t thread, int output);
