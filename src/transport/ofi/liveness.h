// Status messages, and the check of peers with unconfirmed traffic. Private to this folder; the
// caller holds the network's lock.
#pragma once

#include "peer.h"

void status_write(struct peer *peer, struct wire_status *status);
// Returns false if the body makes no sense.
bool status_take(struct peer *peer, const void *body, size_t bytes);
// Takes the epoch and the confirmation that every message carries.
void status_note_header(struct peer *peer, const struct wire_header *header);
// The message with this sequence number has been received in order.
void status_note_received(struct peer *peer, uint64_t sequence);

// Whether anything waits for the peer to accept packets.
bool peer_has_packets_to_send(const struct peer *peer);
// Takes the next step towards that. Returns false if it must be tried again soon.
bool peer_connect(struct peer *peer);

// Checks the peers if that is due, and returns the nanoseconds until it is next due.
int64_t liveness_check(void);
