// The launcher's side of boot/protocol.h.
#pragma once

#include "job.h"

// Listens on the socket `name`. Returns a descriptor that is readable when server_poll has work.
int server_start(uint64_t name);

void server_poll(void);

// Takes in all that a rank has said so far. Its last words must come before its end is judged.
void server_drain(struct rank *rank);
