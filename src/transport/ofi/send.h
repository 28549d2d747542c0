// A peer's queues of outgoing messages. Private to this folder; the caller holds the network's
// lock.
#pragma once

#include "peer.h"

// Queues a message that is not MESSAGE_PACKETS, and returns the room for its body.
void *peer_post(struct peer *peer, enum message_kind kind, size_t body_bytes);

// Gives the provider what the peer can take now. Returns false if that must be tried again soon,
// and true if all has gone or the rest waits for an answer from the peer or the launcher.
bool peer_send_queued(struct peer *peer);
void peer_discard_queued(struct peer *peer);

// The callback of fabric.h.
void send_ended(struct buffer *message, const char *error);
