// Reads of a peer's memory, and the writes that serve its reads of ours. Private to this folder;
// the caller holds the network's lock.
#pragma once

#include "peer.h"

// Queues the requests for the reads that have none under way. The peer must accept packets.
void reads_request(struct peer *peer);
// Starts the writes that the peer has asked for. Returns false if the provider has no room for all.
bool writes_start(struct peer *peer);

void read_take_message(struct peer *peer, enum message_kind kind, const struct wire_read *body);
// The callback of fabric.h.
void read_take_remote_data(uint64_t remote_data);

// Ends the reads from a peer that will not answer, and drops the writes that it has asked for.
void reads_fail(struct peer *peer);
// Frees the writes whose completions were still to come at fabric_stop.
void writes_abandon(void);
// Whether this process has a part in any read.
bool reads_are_under_way(void);
