// Delays each node's times by just enough that no message arrives before it was sent. The hosts'
// clocks are compared only to within some microseconds, and a message can be faster than that.
#include "trace.h"

// The passes are limited, since with clocks that drift unevenly there may be no solution.
enum { MOST_PASSES = 32 };

// In nanoseconds. It is 2 because perfetto.c ends each message's arrow a nanosecond early.
enum { LEAST_FLIGHT = 2 };

struct flight {
    int from, to; // nodes
    int64_t nanoseconds;
};

static void note_flight(void *flights, const struct step *step)
{
    if (step->kind != TRACE_SEND && step->kind != TRACE_RECEIVE)
        return;
    struct flight *flight = (struct flight *)flights + step->message;
    const bool is_send = step->kind == TRACE_SEND;
    *(is_send ? &flight->from : &flight->to) = step->node;
    flight->nanoseconds += is_send ? -step->time : step->time;
}

// Returns whether any node had to move.
static bool delay_receivers(const struct flight *flights, size_t count, int64_t *delays)
{
    bool has_moved = false;
    for (const struct flight *flight = flights; flight < flights + count; flight++) {
        const int64_t needed = delays[flight->from] + LEAST_FLIGHT - flight->nanoseconds;
        if (flight->from != flight->to && delays[flight->to] < needed) {
            delays[flight->to] = needed;
            has_moved = true;
        }
    }
    return has_moved;
}

int64_t *trace_order_nodes(const struct trace *trace)
{
    const struct recording *recording = trace->recording;
    scoped struct flight *flights = allocate(trace->end_count + 1, sizeof *flights);
    for_each_thread (thread, recording)
        trace_replay(trace, thread, note_flight, flights);
    int64_t *delays = allocate(recording->node_count, sizeof *delays);
    for (int pass = 0; pass < MOST_PASSES; pass++)
        if (!delay_receivers(flights, trace->end_count, delays))
            return delays;
    free(delays);
    return NULL;
}
