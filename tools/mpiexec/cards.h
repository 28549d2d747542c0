// The directory of where processes are on the network: BOOT_DIRECTORY of boot/protocol.h.
#pragma once

#include "job.h"

// Takes over a connection that has asked for the directory.
void cards_serve(int socket);

// The rank's program has ended, so whoever waits for its card is told.
void cards_review(struct rank *rank);
