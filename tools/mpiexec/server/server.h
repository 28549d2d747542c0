// Each node's server for the requests of common/boot_protocol.h, and the services behind it.
#pragma once

#include "mpiexec/job.h"

// Listens on a socket with a new name.
void server_start(void);
uint64_t server_name(void);
// Returns a rank's ticket, as NAME=VALUE. The caller frees it.
char *server_ticket(int job, int rank);

// Makes the process at the other end of our standard input the one rank of the first job.
void server_adopt(void);

// Handles all pending messages of a rank. Call it before reporting the rank's exit, which they may
// explain.
void server_drain(struct rank *rank);

// The directory of the ranks' network addresses (BOOT_DIRECTORY).

// Takes ownership of a connection that has asked for the directory.
void directory_serve(int socket);

// Answers the pending look-ups of a rank of this node, if it has published its address or has
// ended.
void directory_answer_pending(struct rank *rank);

// Connections to local sockets on other nodes (BOOT_DIAL).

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
