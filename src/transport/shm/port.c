// Handles the doorbell, and chooses which rings to poll.
#include "port.h"

#include "base/fatal.h"
#include "job.h"

void port_init(struct port *port, int channel)
{
    port->shared = &own_mailbox->ports[channel];
    atomic_fetch_or(&own_mailbox->channels, UINT64_C(1) << channel);
}

static void mark_rung(struct port *port, uint64_t rung_bits)
{
    store_relaxed(&port->rung_bits, load_relaxed(&port->rung_bits) | rung_bits);
}

static void add_reader(struct port *port, uint64_t offset, int process)
{
    struct ring_reader *reader = allocate_lines_or_die(sizeof *reader);
    ring_accept(reader, offset, process);
    struct ring_reader **with_bit = &port->by_bit[__builtin_ctzll(reader->bit)];
    reader->next_with_bit = *with_bit;
    *with_bit = reader;
    reader->next_of_port = port->readers;
    port->readers = reader;
    mark_rung(port, reader->bit);
}

static void adopt_rings(struct port *port, uint64_t offset)
{
    while (offset) {
        struct ring *ring = job_address(&own_job, offset);
        if (!ring)
            fatal(1, "no address space left for a ring; raise the limit (ulimit -v)");
        const uint64_t next = ring->next_new;
        const int process = process_from_id(ring->sender);
        if (process >= 0) {
            add_reader(port, offset, process);
        } else {
            ring->next_new = port->unattached_rings;
            port->unattached_rings = offset;
        }
        offset = next;
    }
}

static bool has_ended(const struct ring_reader *reader)
{
    return reader->process >= own_job.size && !load_relaxed(&reader->end.ring->polled) &&
           load_acquire(&job_of_process(reader->process)->retired) && !ring_peek(reader);
}

// The reader's struct is not freed, since another thread may be reading it without the lock.
static void close_ended_rings(struct port *port)
{
    for (struct ring_reader **place = &port->readers, *reader; (reader = *place);) {
        if (!has_ended(reader)) {
            place = &reader->next_of_port;
            continue;
        }
        struct ring_reader **with_bit = &port->by_bit[__builtin_ctzll(reader->bit)];
        while (*with_bit != reader)
            with_bit = &(*with_bit)->next_with_bit;
        *with_bit = reader->next_with_bit;
        *place = reader->next_of_port;
        reader->next_of_port = port->closed;
        port->closed = reader;
        port->next_to_sweep = NULL;
        ring_close(reader);
    }
}

static void collect_new_rings(struct port *port)
{
    const uint64_t unattached_rings = port->unattached_rings;
    port->unattached_rings = 0;
    adopt_rings(port, unattached_rings);
    if (!load_relaxed(&port->shared->new_rings))
        return;
    adopt_rings(port, atomic_exchange(&port->shared->new_rings, 0));
    if (process_count() > own_job.size)
        close_ended_rings(port);
}

static void stop_polling(struct port *port, struct ring_reader *reader)
{
    atomic_store(&reader->end.ring->polled, false);
    mark_rung(port, reader->bit);
}

// Takes a free place in the polled set, or that of a ring that has been idle for a while.
static void start_polling(struct port *port, struct ring_reader *reader)
{
    const int count = load_relaxed(&port->polled_count);
    const unsigned place =
        count < POLLED_RINGS ? (unsigned)count : port->next_to_replace++ % POLLED_RINGS;
    struct ring_reader *old = load_relaxed(&port->polled[place]);
    if (old && old->was_busy) {
        old->was_busy = false;
        return;
    }
    if (old)
        stop_polling(port, old);
    // Both pair with port_may_have_packets.
    store_release(&port->polled[place], reader);
    store_release(&port->polled_count, count + !old);
    store_relaxed(&reader->end.ring->polled, true);
}

static bool is_waiting(const struct ring_reader *reader)
{
    return !load_relaxed(&reader->end.ring->polled) && ring_peek(reader);
}

// Returns a ring that holds a packet, and moves it to the end of the list for fairness.
static struct ring_reader *take_turn(struct ring_reader **list)
{
    while (*list && !is_waiting(*list))
        list = &(*list)->next_with_bit;
    struct ring_reader *reader = *list;
    if (!reader)
        return NULL;
    for (*list = reader->next_with_bit; *list;)
        list = &(*list)->next_with_bit;
    *list = reader;
    reader->next_with_bit = NULL;
    return reader;
}

// A bit stays set in `rung_bits` until all the rings that share it are found empty.
struct ring_reader *port_next_rung(struct port *port)
{
    if (load_relaxed(&port->shared->doorbell)) {
        mark_rung(port, atomic_exchange(&port->shared->doorbell, 0));
        collect_new_rings(port);
    }
    for (uint64_t rung_bits; (rung_bits = load_relaxed(&port->rung_bits));) {
        const uint64_t later = rung_bits >> port->next_bit << port->next_bit;
        const int bit = __builtin_ctzll(later ? later : rung_bits);
        port->next_bit = (bit + 1) % 64;
        struct ring_reader *reader = take_turn(&port->by_bit[bit]);
        if (reader) {
            start_polling(port, reader);
            return reader;
        }
        store_relaxed(&port->rung_bits, rung_bits & ~(UINT64_C(1) << bit));
    }
    return NULL;
}

void port_sweep(struct port *port, bool all)
{
    collect_new_rings(port);
    struct ring_reader *reader = all || !port->next_to_sweep ? port->readers : port->next_to_sweep;
    for (; reader; reader = all ? reader->next_of_port : NULL) {
        if (is_waiting(reader))
            mark_rung(port, reader->bit);
        port->next_to_sweep = reader->next_of_port;
    }
}
