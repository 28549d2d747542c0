// The directory of where processes are on the network: BOOT_DIRECTORY of boot/protocol.h.
#pragma once

#include "job.h"

// Takes over a connection that has asked for the directory.
void cards_serve(int socket);

// Answers those who wait for the card of a rank of this node, if it has one or has ended.
void cards_review(struct rank *rank);
