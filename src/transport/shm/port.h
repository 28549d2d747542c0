// A port is the receiving side of a channel. Only its few busiest rings are polled. The senders of
// all others set a bit in one word, the doorbell, so the cost of a poll does not grow with the job.
#pragma once

#include "ring.h"

enum { POLLED_RINGS = 8 };

struct port {
    struct mailbox_port *shared;
    _Atomic uint64_t rung_bits; // bits taken from the doorbell whose rings may hold packets
    _Atomic int polled_count;
    struct ring_reader *_Atomic polled[POLLED_RINGS];
    unsigned next_to_replace, next_bit;
    struct ring_reader *readers, *next_to_sweep, *closed;
    struct ring_reader *by_bit[64];
    uint64_t unattached_rings; // a stack of rings from jobs that are not attached yet
};

void port_init(struct port *port, int channel);

static inline bool port_was_rung(const struct port *port)
{
    return load_relaxed(&port->shared->doorbell) | load_relaxed(&port->rung_bits);
}

// Without the channel's lock, the result is only a hint.
static inline bool port_may_have_packets(const struct port *port)
{
    // The acquires pair with start_polling.
    for (int i = 0, count = load_acquire(&port->polled_count); i < count; i++)
        if (ring_may_have_packet(load_acquire(&port->polled[i])))
            return true;
    return port_was_rung(port);
}

// Returns a ring that is not polled and holds a packet, or NULL. The rings take turns.
struct ring_reader *port_next_rung(struct port *port);

// Checks the next ring, or all rings, though their doorbell has not rung. That finds a packet whose
// sender had not yet seen that its ring is no longer polled.
void port_sweep(struct port *port, bool all);
