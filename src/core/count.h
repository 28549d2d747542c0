// The fast path for measuring the commonest steps of a message: a few additions and no call. Each
// function returns false and does nothing if a tool wants more; call the one in measure.h then.
// Private to this folder.
#pragma once

#include "core/channel.h"

static always_inline void tally_flow(struct channel *channel, int process, enum flow flow,
                                     int64_t bytes)
{
    struct flow_count *count = &load_relaxed(&channel->counts.peers)->processes[process][flow];
    tally(&count->messages, 1);
    tally(&count->bytes, bytes);
}

static always_inline void tally_size(struct channel *channel, int64_t bytes)
{
    const int bits = 63 ^ __builtin_clzll(2 * bytes + 1);
    tally(&channel->counts.sent_sizes[min64(bits, SIZE_BUCKETS - 1)], 1);
}

static always_inline bool count_sent_at_once(const struct context *context, int process,
                                             int64_t bytes)
{
    if (process >= context->counted_processes ||
        events_may_be_wanted(EVENT_BIT(send_posted) | EVENT_BIT(send_completed)))
        return false;
    tally_flow(context->channel, process, FLOW_EAGER, bytes);
    tally_size(context->channel, bytes);
    return true;
}

// A posted receive affects only the queue's high-water mark. `joining` is 1 if it is not in the
// queue yet, and otherwise 0.
static always_inline bool count_receive_posted(const struct context *context, int joining)
{
    const struct gauge *posted = &context->posted.length;
    return context->counted_processes &&
           load_relaxed(&posted->value) + joining <= load_relaxed(&posted->ceiling) &&
           !events_may_be_wanted(EVENT_BIT(receive_posted));
}

#define EVENTS_OF_A_MATCH \
    (EVENT_BIT(message_arrived) | EVENT_BIT(message_matched) | EVENT_BIT(receive_completed))

// `leaving` is 1 if the receive is still in the posted queue, and 0 if it has been removed.
static always_inline bool count_match(const struct context *context, int process, int64_t bytes,
                                      int leaving)
{
    const struct gauge *posted = &context->posted.length;
    if (process >= context->counted_processes ||
        load_relaxed(&posted->value) - leaving < load_relaxed(&posted->floor) ||
        events_may_be_wanted(EVENTS_OF_A_MATCH))
        return false;
    tally_flow(context->channel, process, FLOW_RECEIVED, bytes);
    return true;
}
