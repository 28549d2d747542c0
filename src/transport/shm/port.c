// Answers the doorbell, and chooses which rings to poll.
#include "port.h"

#include "base/fatal.h"
#include "job.h"

void port_init(struct port *port, int channel)
{
    port->shared = &own_mailbox->ports[channel];
    atomic_fetch_or(&own_mailbox->channels, UINT64_C(1) << channel);
}

static void note_bell(struct port *port, uint64_t bells)
{
    store_relaxed(&port->bells, load_relaxed(&port->bells) | bells);
}

static void add_reader(struct port *port, uint64_t offset, int process)
{
    struct ring_reader *reader = allocate_lines_or_die(sizeof *reader);
    ring_accept(reader, offset, process);
    struct ring_reader **with_bell = &port->by_bell[__builtin_ctzll(reader->bell)];
    reader->next_with_bell = *with_bell;
    *with_bell = reader;
    reader->next_of_port = port->readers;
    port->readers = reader;
    note_bell(port, reader->bell);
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
            ring->next_new = port->strangers;
            port->strangers = offset;
        }
        offset = next;
    }
}

static bool has_ended(const struct ring_reader *reader)
{
    return reader->process >= own_job.size && !load_relaxed(&reader->end.ring->polled) &&
           load_acquire(&job_of_process(reader->process)->retired) && !ring_peek(reader);
}

// A reader itself is kept, since a thread may be taking a hint from it.
static void close_ended_rings(struct port *port)
{
    for (struct ring_reader **place = &port->readers, *reader; (reader = *place);) {
        if (!has_ended(reader)) {
            place = &reader->next_of_port;
            continue;
        }
        struct ring_reader **with_bell = &port->by_bell[__builtin_ctzll(reader->bell)];
        while (*with_bell != reader)
            with_bell = &(*with_bell)->next_with_bell;
        *with_bell = reader->next_with_bell;
        *place = reader->next_of_port;
        reader->next_of_port = port->closed;
        port->closed = reader;
        port->next_to_sweep = NULL;
        ring_close(reader);
    }
}

static void collect_new_rings(struct port *port)
{
    const uint64_t strangers = port->strangers;
    port->strangers = 0;
    adopt_rings(port, strangers);
    if (!load_relaxed(&port->shared->new_rings))
        return;
    adopt_rings(port, atomic_exchange(&port->shared->new_rings, 0));
    if (process_count() > own_job.size)
        close_ended_rings(port);
}

static void stop_polling(struct port *port, struct ring_reader *reader)
{
    atomic_store(&reader->end.ring->polled, false);
    note_bell(port, reader->bell);
}

// Takes a free place, or that of a ring that has been idle since it was last considered.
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
    // Both pair with port_has_news.
    store_release(&port->polled[place], reader);
    store_release(&port->polled_count, count + !old);
    store_relaxed(&reader->end.ring->polled, true);
}

static bool is_waiting(const struct ring_reader *reader)
{
    return !load_relaxed(&reader->end.ring->polled) && ring_peek(reader);
}

// Moves the one that it finds to the end of its list, so that the others come first next time.
static struct ring_reader *take_turn(struct ring_reader **list)
{
    while (*list && !is_waiting(*list))
        list = &(*list)->next_with_bell;
    struct ring_reader *reader = *list;
    if (!reader)
        return NULL;
    for (*list = reader->next_with_bell; *list;)
        list = &(*list)->next_with_bell;
    *list = reader;
    reader->next_with_bell = NULL;
    return reader;
}

// A bell stays noted until all of its rings are found empty.
struct ring_reader *port_next_rung(struct port *port)
{
    if (load_relaxed(&port->shared->doorbell)) {
        note_bell(port, atomic_exchange(&port->shared->doorbell, 0));
        collect_new_rings(port);
    }
    for (uint64_t bells; (bells = load_relaxed(&port->bells));) {
        const uint64_t later = bells >> port->next_bell << port->next_bell;
        const int bell = __builtin_ctzll(later ? later : bells);
        port->next_bell = (bell + 1) % 64;
        struct ring_reader *reader = take_turn(&port->by_bell[bell]);
        if (reader) {
            start_polling(port, reader);
            return reader;
        }
        store_relaxed(&port->bells, bells & ~(UINT64_C(1) << bell));
    }
    return NULL;
}

void port_sweep(struct port *port, bool all)
{
    collect_new_rings(port);
    struct ring_reader *reader = all || !port->next_to_sweep ? port->readers : port->next_to_sweep;
    for (; reader; reader = all ? reader->next_of_port : NULL) {
        if (is_waiting(reader))
            note_bell(port, reader->bell);
        port->next_to_sweep = reader->next_of_port;
    }
}
