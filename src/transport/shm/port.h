// The receiving side of a channel. The few busiest rings are polled; the senders of all others ring
// one doorbell word, so the cost of a poll does not grow with the job.
#pragma once

#include "ring.h"

enum { POLLED_RINGS = 8 };

struct port {
    struct mailbox_port *shared;
    _Atomic uint64_t bells; // taken from the doorbell, and not yet answered
    _Atomic int polled_count;
    struct ring_reader *_Atomic polled[POLLED_RINGS];
    unsigned next_to_replace, next_bell;
    struct ring_reader *readers, *next_to_sweep, *closed;
    struct ring_reader *by_bell[64];
    uint64_t strangers; // a stack of rings from jobs that we have yet to attach
};

void port_init(struct port *port, int channel);

static inline bool port_was_rung(const struct port *port)
{
    return load_relaxed(&port->shared->doorbell) | load_relaxed(&port->bells);
}

// Needs no lock, and is then a hint.
static inline bool port_has_news(const struct port *port)
{
    // The acquires pair with start_polling.
    for (int i = 0, count = load_acquire(&port->polled_count); i < count; i++)
        if (ring_may_have_news(load_acquire(&port->polled[i])))
            return true;
    return port_was_rung(port);
}

// The next ring, if any, that is not polled and holds a packet. Each gets its turn.
struct ring_reader *port_next_rung(struct port *port);

// Looks at one ring, or all, without being asked. That finds a packet whose sender had not yet
// seen that its ring is no longer polled.
void port_sweep(struct port *port, bool all);
