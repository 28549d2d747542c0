// The state of one send or one receive.
#pragma once

#include "core/match.h"
#include "core/span.h"
#include "transport/transport.h"

// A ready send is a standard one: knowing that the receive is posted would save nothing.
// Under --check a standard send is unbuffered, which works like synchronous.
enum send_mode { SEND_STANDARD, SEND_SYNCHRONOUS, SEND_BUFFERED, SEND_UNBUFFERED };

enum stage {
    STAGE_NONE,
    // A send:
    STAGE_BACKLOGGED, // its envelope waits for room in the ring
    STAGE_OFFERED,    // it waits for the receiver's answer
    STAGE_STREAMING,  // it goes through the ring, piece by piece
    STAGE_HELPING,    // it does its share of a single copy
    // A receive:
    STAGE_POSTED,
    STAGE_PULL_QUEUED, // it waits for its turn to copy from the sender's memory
    STAGE_PULLING,
    STAGE_FINISHING, // it waits for the stream, or for room to tell the sender
};

// What src/observe keeps of a transfer. It is set only while calls are observed.
struct observed_transfer {
    struct site *counted_at;
    const struct signature *signature;
    uint64_t site, checksum;
    bool has_checksum;
};

struct transfer {
    struct context *context;
    struct span span;
    int peer, tag;  // as the program gave them
    uint8_t stage;  // enum stage
    uint8_t mode;   // enum send_mode
    int64_t length; // of the message, which may exceed a receive's span
    // In the posted queue, or by `entry.order` in one of a link's queues.
    struct match_entry entry;

    // Only for a message that was offered.
    struct link *link;
    uint64_t partner; // what the other side calls its request
    uint64_t serial;  // of the offer
    int64_t moved, wanted;
    int64_t lent; // its part of the link's
    union {
        struct remote_read read;
        int lost_process; // If status.MPI_ERROR is set.
        struct lock_work start; // while it is left to the holder of its channel
    };

    struct observed_transfer observed;
    struct task *successor; // see task_start_after
};

// Retains the span's layout; destroying the request releases it.
static always_inline void transfer_init(struct transfer *transfer, struct context *context,
                                        struct span span, int peer, int tag)
{
    transfer->context = context;
    transfer->span = span;
    transfer->peer = peer;
    transfer->tag = tag;
    transfer->stage = STAGE_NONE;
    transfer->length = 0;
    object_retain(span.layout);
}
