// Out-of-band messages. Private to this folder; the caller holds the network's lock.
#pragma once

#include "peer.h"

// Returns false if the body makes no sense.
bool out_of_band_take(struct peer *peer, const void *body, size_t bytes);
// Runs the handler for the messages that this process has sent to itself.
void out_of_band_take_own(void);
