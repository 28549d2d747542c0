// One round of progress. Private to the core.
#pragma once

#include "core/protocol.h"

// A thread that is never idle still visits the other channels after so many polls.
enum { POLLS_BETWEEN_VISITS = 1024 };

// A sleeper can miss a wake-up (see mailbox_sleep), so it sleeps in naps that double in length.
#define FIRST_NAP MILLISECOND
#define LONGEST_NAP (512 * MILLISECOND)

bool poll_locked_work(struct channel *channel);
bool poll_tasks(struct channel *channel);

// Each returns whether anything moved.

// Takes no lock unless there is something to do, so that waiting threads do not hinder busy ones.
static inline bool poll_channel(struct channel *channel)
{
    bool moved = false;
    if (port_has_news(&channel->port) || load_relaxed(&channel->has_work) ||
        unlikely(network_has_packets(channel->index)))
        moved = poll_locked_work(channel);
    if (unlikely(load_relaxed(&channel->has_tasks)))
        moved |= poll_tasks(channel);
    return moved;
}

static inline bool poll_network(void)
{
    return network_is_used() && network_poll();
}

bool poll_all_channels(void);
// All channels but those that threads have lately polled for their own sake.
bool poll_unattended_channels(void);
// The same, but it also finds out which those still are, sweeps them, and polls the network.
bool poll_neglected_channels(const struct channel *own);
// Misses nothing that has arrived, so after a false answer it is safe to sleep.
bool poll_thoroughly(void);

// Goes through the channels that are in use.
#define for_each_channel_index(index)                                  \
    for (uint64_t left_ = load_relaxed(&own_mailbox->channels), index; \
         left_ && ((index) = __builtin_ctzll(left_), true); left_ &= left_ - 1)
