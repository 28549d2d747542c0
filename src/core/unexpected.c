// Keeps the messages that come before their receives, within a bound on memory.
//
// Past the bound, the process marks itself as congested. Senders then send only envelopes, and keep
// the data until it is asked for. Rings are still read, so no correct program can deadlock.
#include "base/fatal.h"
#include "base/hash_table.h"
#include "core/protocol.h"

#include <stdlib.h>

// All channels share one total, so each updates it only after a change of REPORT_STEP bytes.
enum { REPORT_STEP = 32 << 10, MALLOC_OVERHEAD = 16 };

static void update_congestion(struct channel *channel, int64_t change)
{
    static _Atomic int64_t total;
    channel->held_reported += change;
    const int64_t now = atomic_fetch_add(&total, change) + change,
                  limit = setting(unexpected_limit);
    const bool congested = now > limit;
    if (congested == load_relaxed(&own_mailbox->congested))
        return;
    store_relaxed(&own_mailbox->congested, congested);
    if (congested)
        event_raise(congestion_begin, NULL, now, limit);
    else
        event_raise(congestion_end, NULL, now, limit);
}

// The room that a message has for data. One that is pushed has a list entry after it.
static always_inline int64_t room_for(const struct envelope *envelope)
{
    return envelope->flags & RENDEZVOUS_PUSHED ? envelope->length : envelope->carried;
}

struct arrival {
    struct list link;
    struct unexpected_message *message;
};

static struct arrival *arrival_of(struct unexpected_message *queued)
{
    return (struct arrival *)(queued->data + round_up(queued->envelope.length, sizeof(void *)));
}

static bool is_arriving(const struct envelope *envelope)
{
    return envelope->carried < room_for(envelope);
}

static always_inline void account(struct context *context, const struct unexpected_message *queued,
                                  int sign)
{
    struct channel *channel = context->channel;
    const int64_t data = room_for(&queued->envelope);
    const int64_t held =
        load_relaxed(&channel->held) + sign * ((int64_t)sizeof *queued + data + MALLOC_OVERHEAD);
    assert(held >= 0);
    store_relaxed(&channel->held, held);
    tally((_Atomic uint64_t *)&context->held.value, sign * data);
    const int64_t change = held - channel->held_reported;
    if (llabs(change) >= REPORT_STEP || (!held && change))
        update_congestion(channel, change);
}

static struct hash_key key_of(const struct unexpected_message *queued)
{
    return (struct hash_key){queued->envelope.process, queued->envelope.serial};
}

static void index_rendezvous(struct context *context, struct unexpected_message *queued)
{
    if (queued->envelope.send)
        context->rendezvous_index =
            hash_table_add(context->rendezvous_index, key_of(queued), queued);
}

static void unindex_rendezvous(struct context *context, const struct unexpected_message *queued)
{
    if (list_is_empty(&context->unexpected.order)) {
        free(context->rendezvous_index);
        context->rendezvous_index = NULL;
    } else if (queued->envelope.send) {
        hash_table_remove(context->rendezvous_index, key_of(queued), queued);
    }
}

void unexpected_add(struct context *context, const struct envelope *envelope)
{
    const size_t extra = is_arriving(envelope) ? sizeof(void *) + sizeof(struct arrival) : 0;
    struct unexpected_message *queued = malloc(sizeof *queued + room_for(envelope) + extra);
    if (!queued)
        fatal(1, "out of memory for messages that have no receive yet; lower "
                 "LUCID_UNEXPECTED_LIMIT, or post receives sooner");
    queued->entry.source = envelope->source;
    queued->entry.tag = envelope->tag;
    queued->envelope = *envelope;
    queued->envelope.data = queued->data;
    copy_bytes(queued->data, envelope->data, envelope->carried);
    if (unlikely(extra)) {
        arrival_of(queued)->message = queued;
        list_append(&link_to(context->channel, envelope->process)->arriving,
                    &arrival_of(queued)->link);
    }
    match_append(&context->unexpected, &queued->entry);
    if (unlikely(context->rendezvous_index))
        index_rendezvous(context, queued);
    account(context, queued, 1);
    if (measuring())
        measure_unexpected(context, envelope);
}

// Messages are pushed one after another, so only the oldest can be meant.
void unexpected_take_data(struct link *link, uint64_t serial, const char *data, int64_t bytes)
{
    if (list_is_empty(&link->arriving))
        return;
    struct arrival *oldest = container_of(link->arriving.next, struct arrival, link);
    struct envelope *envelope = &oldest->message->envelope;
    if (envelope->serial != serial || bytes > envelope->length - envelope->carried)
        return;
    copy_bytes(oldest->message->data + envelope->carried, data, bytes);
    envelope->carried += bytes;
    if (!is_arriving(envelope))
        list_remove(&oldest->link);
}

void unexpected_remove(struct context *context, struct unexpected_message *queued)
{
    match_remove(&context->unexpected, &queued->entry);
    if (unlikely(context->rendezvous_index))
        unindex_rendezvous(context, queued);
    if (measuring())
        queue_shrank(&context->unexpected.length);
}

void unexpected_free(struct context *context, struct unexpected_message *queued)
{
    if (unlikely(is_arriving(&queued->envelope)))
        list_remove(&arrival_of(queued)->link);
    account(context, queued, -1);
    if (measuring())
        queue_shrank(&context->held);
    free(queued);
}

static void discard(struct context *context, struct unexpected_message *queued)
{
    unexpected_remove(context, queued);
    unexpected_free(context, queued);
}

// A long queue gets an index of its rendezvous, which is maintained until the queue is empty.
static struct unexpected_message *find_rendezvous(struct context *context, int process,
                                                  uint64_t serial)
{
    if (!context->rendezvous_index && match_length(&context->unexpected) > MATCH_SHORT_SEARCH) {
        context->rendezvous_index = hash_table_create();
        list_for_each (link, &context->unexpected.order)
            index_rendezvous(context, container_of(link, struct unexpected_message, entry.order));
    }
    if (context->rendezvous_index)
        return hash_table_find(context->rendezvous_index, (struct hash_key){process, serial});
    list_for_each (link, &context->unexpected.order) {
        struct unexpected_message *queued =
            container_of(link, struct unexpected_message, entry.order);
        const struct envelope *envelope = &queued->envelope;
        if (envelope->send && envelope->process == process && envelope->serial == serial)
            return queued;
    }
    return NULL;
}

void unexpected_cancel(struct context *context, int process, uint64_t serial)
{
    struct unexpected_message *queued = find_rendezvous(context, process, serial);
    if (!queued)
        return;
    control_send(
        link_to(context->channel, process),
        (struct control_packet){.kind = PACKET_CANCELLED, .words = {queued->envelope.send}});
    discard(context, queued);
}

// A rendezvous stays in the queue, since its sender may still cancel it.
bool unexpected_retire(struct context *context, bool keep_all)
{
    list_for_each_safe (link, &context->unexpected.order) {
        struct unexpected_message *queued =
            container_of(link, struct unexpected_message, entry.order);
        if (!keep_all && !queued->envelope.send)
            discard(context, queued);
    }
    return !list_is_empty(&context->unexpected.order);
}
