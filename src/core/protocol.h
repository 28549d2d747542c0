// What the two ends of a message say to each other. Private to the core; all of it runs with the
// channel locked.
//
// A small message is one EAGER packet. Any other is an OFFER, which the receiver answers once it
// has matched: DONE if the offer carried it all or the receiver has copied it from the sender's
// memory (perhaps with the HELP of the sender), or else STREAM, upon which DATA follows.
#pragma once

#include "core/count.h"
#include "mpit/settings.h"
#include "object/status.h"

enum packet_kind {
    PACKET_EAGER,
    PACKET_OFFER,     // words: the send, its serial, its length, its address or 0
    PACKET_DONE,      // the send
    PACKET_STREAM,    // the send, the receive, from which byte, up to which
    PACKET_DATA,      // the receive
    PACKET_HELP,      // the send, the address to write to, how many bytes, the round
    PACKET_CANCEL,    // the context of an offer, its serial
    PACKET_CANCELLED, // the send
    PACKET_RECEIPT,   // the send, and what --check wants it to know
};

// A message as its receiver first sees it.
struct envelope {
    int source, tag;
    int64_t length;
    const char *data; // the start of the message, which came with it
    int64_t carried;
    int process;
    uint32_t position; // in its ring, which names it in a trace
    uint64_t send;     // 0 unless it is an offer
    uint64_t serial;
    uintptr_t address;
};

// A message that came before its receive.
struct arrival {
    struct match_entry entry;
    struct envelope envelope;
    char data[];
};

extern const struct request_type send_type, receive_type;

// A packet with no payload that must get through.
struct note {
    struct list link;
    enum packet_kind kind;
    uint64_t words[PACKET_WORDS];
    struct request *completes; // once the note has left
};

static inline int64_t eager_limit_of(const struct link *link)
{
    return setting(eager_limit) * link->connection.limits.eager_factor;
}

// Copies part of a message to its place in a packet.
static always_inline void write_part(struct link *link, char *to, const struct span *span,
                                     int64_t offset, int64_t bytes)
{
    if (bytes >= LONG_PAYLOAD && span_is_plain(span))
        connection_fill(&link->connection, to, span->base + offset, bytes);
    else
        span_read(span, offset, to, bytes);
}

// link.c: the queues of a link.
void note_send(struct link *link, struct note note);
// Sends what has been waiting for room, and moves bulk data. Returns whether anything moved.
bool links_advance(struct channel *channel);
// Gives up waiting for the readers of full rings.
void links_note_stall(struct channel *channel);

// send.c: writes the send's first packet, if there is room.
bool send_envelope(struct request *send);

// rendezvous.c: all that follows an offer.
bool offer_send(struct request *send);
void offer_accept(struct request *receive, const struct envelope *envelope);
void offer_withdraw(struct request *send);
void offer_answered(struct channel *channel, const struct incoming *incoming);
// Moves some of the transfer at the head of a link's bulk queue. Returns whether it did.
bool offer_advance(struct request *request);

// unexpected.c
void unexpected_add(struct context *context, const struct envelope *envelope);
void unexpected_remove(struct context *context, struct arrival *arrival);
void unexpected_free(struct context *context, struct arrival *arrival);
// Removes the offer with that serial, if it is still unmatched, and tells its sender.
void unexpected_withdraw(struct context *context, int process, uint64_t serial);
// For a context whose communicator is gone. Returns whether messages remain.
bool unexpected_retire(struct context *context, bool keep_all);

static inline struct arrival *unexpected_find(struct context *context, int source, int tag)
{
    struct match_entry *entry = match_find_message(&context->unexpected, source, tag);
    return entry ? container_of(entry, struct arrival, entry) : NULL;
}

// failure.c: what follows the loss of a process. The first ends the channel's transfers that need
// a lost one, and returns whether there were any. The second returns the error of such a transfer.
bool transfers_fail_if_lost(struct channel *channel);
int transfer_failure(const struct request *request);

// deliver.c: takes in the packets that have come. Returns whether there were any.
bool deliver_packets(struct channel *channel);
// Gives a message for this very process to its receive, with no packet. False if it has to queue.
bool deliver_to_self(struct context *context, const struct link *link, int source, int tag,
                     const char *data, int64_t bytes);

// Gives a message to the receive that it has matched.
static always_inline void deliver_to(struct request *receive, const struct envelope *envelope,
                                     bool was_unexpected)
{
    struct transfer *transfer = &receive->transfer;
    const int64_t fits = min64(envelope->length, transfer->span.bytes);
    transfer->length = envelope->length;
    status_set(&receive->status, envelope->source, envelope->tag, fits);
    span_write(&transfer->span, 0, envelope->data, min64(fits, envelope->carried));
    if (measuring() && !count_match(transfer->context, envelope->process, envelope->length, 0))
        measure_match(receive, envelope->process, envelope->position,
                      (was_unexpected ? MATCH_MESSAGE_WAITED : 0) |
                          (envelope->send ? 0 : MATCH_COMPLETES));
    if (likely(!envelope->send))
        transfer_complete_unmeasured(receive);
    else
        offer_accept(receive, envelope);
}
