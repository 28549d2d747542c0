// A space in which messages match. A communicator has one for each kind of traffic.
#pragma once

#include "core/match.h"

enum traffic {
    TRAFFIC_USER,
    TRAFFIC_COLLECTIVE,
    TRAFFIC_SERVICE,     // set-up that is not ordered with the collectives
    TRAFFIC_PARTITIONED, // the pairing of partitioned sends and receives
    TRAFFIC_KINDS
};

// An id holds, from its low bits up: the traffic, a mark for an intercommunicator's local side,
// the channel, and the part that makes it unique.
enum { ID_LOCAL_SIDE = 4, ID_CHANNEL_SHIFT = 3, ID_UNIQUE_SHIFT = 9 };

struct context {
    uint64_t id;
    struct channel *channel;
    struct comm *comm; // NULL while messages have come but the communicator is not yet made
    struct match_queue posted, unexpected;
    struct gauge held; // the data of messages that have no receive
    // Messages with the processes below this can be measured the short way; see count.h.
    int counted_processes;
    struct hash_table *offers; // the unexpected ones, once senders cancel many
};

// The contexts of one communicator.
struct context_set {
    struct context contexts[TRAFFIC_KINDS];
    int users;
    struct context_set *next_in_bucket;
};

// A channel's contexts, by id.
struct context_table {
    struct context *recent;
    struct context_set **buckets;
    size_t bucket_count, count;
};

// Finds or makes it. The channel is locked.
struct context *context_find(struct channel *channel, uint64_t id);
