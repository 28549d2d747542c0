// Large messages. The receiver registers its buffer and orders the data, piece by piece; the sender
// writes each piece straight there. So a key lives no longer than its piece, and none is in the
// state of the core. Private to the transport; all of it runs with the network locked.
#pragma once

#include "net.h"
#include "peer.h"

struct fetch *fetch_begin(struct peer *peer, void *local, uintptr_t remote, int64_t bytes);

// Sends what waits to be sent, and returns whether that was all. Sets `moved` if it sent anything.
bool fetches_ship(struct peer *peer, bool *moved);
// Takes what follows the header of a message about a fetch. False if it makes no sense.
bool fetch_take(struct peer *peer, enum message_kind kind, const char *body, size_t bytes);

// Takes the notice of a write that has arrived.
void fetch_take_notice(uint64_t notice);

// So much time has passed. Orders that have long had no answer are repeated.
void fetches_age(struct peer *peer, int64_t period);
// All that was on its way between us and the peer may be lost.
void fetches_start_over(struct peer *peer);
// Lets go of all that the provider had, after fabric_stop.
void fetches_abandon(void);
// Whether this process has any part in one.
bool fetches_are_under_way(void);
