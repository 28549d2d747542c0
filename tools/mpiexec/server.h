// A node's side of boot/protocol.h.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct rank;

// Listens on a socket with a new name.
void server_start(void);
uint64_t server_name(void);
// As NAME=VALUE. The caller frees it.
char *server_ticket(int job, int rank);

// Makes the process at the other end of our standard input the one rank of the first job.
void server_adopt(void);

// Takes in all that a rank has said so far. Its last words must come before its end is judged.
void server_drain(struct rank *rank);

// This node's memfd of the command line's job, or -1; and whether that job has no other node.
int server_first_segment(void);
bool server_is_alone(void);
