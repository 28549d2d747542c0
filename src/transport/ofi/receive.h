// Incoming messages. Private to this folder; the caller holds the network's lock.
#pragma once

#include "peer.h"

// The callback of fabric.h.
void receive_message(struct buffer *message);

// Brings network.pressure up to date, and has the peers told that know an earlier value.
void receive_update_pressure(void);
