// Keeps the messages that come before their receives, within a bound on memory.
//
// Past the bound the process says that it is congested. Senders then send only envelopes, and keep
// the data until it is asked for. Rings are still read, so no correct program can deadlock.
#include "base/fatal.h"
#include "base/hash_table.h"
#include "core/protocol.h"
#include "mpit/settings.h"

#include <stdlib.h>

// Channels share the total, and so update it only in steps.
enum { REPORT_STEP = 32 << 10, MALLOC_OVERHEAD = 16 };

static void report(struct channel *channel, int64_t change)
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

static always_inline void account(struct context *context, const struct arrival *arrival, int sign)
{
    struct channel *channel = context->channel;
    const int64_t data = arrival->envelope.carried;
    const int64_t held =
        load_relaxed(&channel->held) + sign * ((int64_t)sizeof *arrival + data + MALLOC_OVERHEAD);
    store_relaxed(&channel->held, held);
    tally((_Atomic uint64_t *)&context->held.value, sign * data);
    const int64_t change = held - channel->held_reported;
    if (llabs(change) >= REPORT_STEP || (!held && change))
        report(channel, change);
}

static struct hash_key key_of(const struct arrival *offer)
{
    return (struct hash_key){offer->envelope.process, offer->envelope.serial};
}

static void index_offer(struct context *context, struct arrival *arrival)
{
    if (arrival->envelope.send)
        context->offers = hash_table_add(context->offers, key_of(arrival), arrival);
}

static void unindex_offer(struct context *context, const struct arrival *arrival)
{
    if (list_is_empty(&context->unexpected.order)) {
        free(context->offers);
        context->offers = NULL;
    } else if (arrival->envelope.send) {
        hash_table_remove(context->offers, key_of(arrival), arrival);
    }
}

void unexpected_add(struct context *context, const struct envelope *envelope)
{
    struct arrival *arrival = malloc(sizeof *arrival + envelope->carried);
    if (!arrival)
        fatal(1, "out of memory for messages that have no receive yet; lower "
                 "LUCID_UNEXPECTED_LIMIT, or post receives sooner");
    arrival->entry.source = envelope->source;
    arrival->entry.tag = envelope->tag;
    arrival->envelope = *envelope;
    arrival->envelope.data = arrival->data;
    copy_bytes(arrival->data, envelope->data, envelope->carried);
    match_append(&context->unexpected, &arrival->entry);
    if (unlikely(context->offers))
        index_offer(context, arrival);
    account(context, arrival, 1);
    if (measuring())
        measure_unexpected(context, envelope);
}

void unexpected_remove(struct context *context, struct arrival *arrival)
{
    match_remove(&context->unexpected, &arrival->entry);
    if (unlikely(context->offers))
        unindex_offer(context, arrival);
    if (measuring())
        queue_shrank(&context->unexpected.length);
}

void unexpected_free(struct context *context, struct arrival *arrival)
{
    account(context, arrival, -1);
    if (measuring())
        queue_shrank(&context->held);
    free(arrival);
}

static void discard(struct context *context, struct arrival *arrival)
{
    unexpected_remove(context, arrival);
    unexpected_free(context, arrival);
}

// A long queue gets an index of its offers, which is kept up until the queue is empty.
static struct arrival *find_offer(struct context *context, int process, uint64_t serial)
{
    if (!context->offers && match_length(&context->unexpected) > MATCH_SHORT_SEARCH) {
        context->offers = hash_table_create();
        list_for_each (link, &context->unexpected.order)
            index_offer(context, container_of(link, struct arrival, entry.order));
    }
    if (context->offers)
        return hash_table_find(context->offers, (struct hash_key){process, serial});
    list_for_each (link, &context->unexpected.order) {
        struct arrival *arrival = container_of(link, struct arrival, entry.order);
        const struct envelope *envelope = &arrival->envelope;
        if (envelope->send && envelope->process == process && envelope->serial == serial)
            return arrival;
    }
    return NULL;
}

void unexpected_withdraw(struct context *context, int process, uint64_t serial)
{
    struct arrival *offer = find_offer(context, process, serial);
    if (!offer)
        return;
    note_send(link_to(context->channel, process),
              (struct note){.kind = PACKET_CANCELLED, .words = {offer->envelope.send}});
    discard(context, offer);
}

// An offer stays, since its sender may yet cancel it.
bool unexpected_retire(struct context *context, bool keep_all)
{
    list_for_each_safe (link, &context->unexpected.order) {
        struct arrival *arrival = container_of(link, struct arrival, entry.order);
        if (!keep_all && !arrival->envelope.send)
            discard(context, arrival);
    }
    return !list_is_empty(&context->unexpected.order);
}
