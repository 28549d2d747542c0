// Keeps the messages that come before their receives, within a bound on memory.
//
// Past the bound the process says that it is congested. Senders then send only envelopes, and keep
// the data until it is asked for. Rings are still read, so no correct program can deadlock.
#include "base/fatal.h"
#include "core/protocol.h"
#include "tool/settings.h"

#include <stdlib.h>

// Channels share the total, and so update it only in steps.
enum { REPORT_STEP = 32 << 10, MALLOC_OVERHEAD = 16 };

static void account(struct channel *channel, const struct arrival *arrival, int sign)
{
    static _Atomic int64_t total;
    channel->held +=
        sign * ((int64_t)sizeof *arrival + arrival->envelope.carried + MALLOC_OVERHEAD);
    const int64_t change = channel->held - channel->held_reported;
    if (llabs(change) < REPORT_STEP && (channel->held || !change))
        return;
    channel->held_reported = channel->held;
    const int64_t now = atomic_fetch_add(&total, change) + change;
    const bool congested = now > setting(unexpected_limit);
    if (congested != load_relaxed(&own_mailbox->congested))
        store_relaxed(&own_mailbox->congested, congested);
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
    account(context->channel, arrival, 1);
}

void unexpected_free(struct channel *channel, struct arrival *arrival)
{
    account(channel, arrival, -1);
    free(arrival);
}

static void discard(struct context *context, struct arrival *arrival)
{
    match_remove(&context->unexpected, &arrival->entry);
    unexpected_free(context->channel, arrival);
}

void unexpected_withdraw(struct context *context, int process, uint64_t serial)
{
    list_for_each (link, &context->unexpected.order) {
        struct arrival *arrival = container_of(link, struct arrival, entry.order);
        const struct envelope *envelope = &arrival->envelope;
        if (!envelope->send || envelope->process != process || envelope->serial != serial)
            continue;
        note_send(link_to(context->channel, process),
                  (struct note){.kind = PACKET_CANCELLED, .words = {envelope->send}});
        discard(context, arrival);
        return;
    }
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
