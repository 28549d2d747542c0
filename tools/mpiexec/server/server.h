// Each node's server for the requests of common/boot_protocol.h.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct rank;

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

// This node's memfd of the first job, or -1.
int server_first_segment(void);
// Whether all ranks of the first job are on this node.
bool server_is_alone(void);
