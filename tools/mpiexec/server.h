// The launcher's side of boot/protocol.h.
#pragma once

#include "job.h"

// Listens on the socket `name`.
void server_start(uint64_t name);

// Makes the process at the other end of our standard input the one rank of a job.
void server_adopt(struct job *job);

// Takes in all that a rank has said so far. Its last words must come before its end is judged.
void server_drain(struct rank *rank);
