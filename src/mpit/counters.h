// How the library updates the performance variables of counters.def.
#pragma once

#include "base/thread.h"
#include "common/ticks.h"
#include "settings.h"

// tool_has_handles is true while an MPI_T tool has a handle of a variable or an event.
// tool_is_attached is also true while src/observe records. If not, measuring costs only its test.
extern _Atomic bool tool_is_attached in_this_library, tool_has_handles in_this_library;
// The acquire pairs with tool_count_handles, so that the clock is calibrated.
#define measuring() (MEASURING_IS_BUILT && unlikely(flag_is_set(&tool_is_attached)))

// After measuring(), true if only src/observe listens, so that hot paths can skip the counters.
#define only_recording() (!flag_is_set(&tool_has_handles))

enum { SIZE_BUCKETS = 32 };

enum counter {
#define COUNTER(name, ...) COUNTER_##name,
#include "each_counter.h"
    COUNTERS
};

struct collective_counts {
    _Atomic uint64_t calls, bytes, time;
    _Atomic uint64_t by_algorithm[MOST_ALGORITHMS];
};

// One thread's counters, which only that thread writes. Readers add up those of all threads.
struct thread_measures {
    _Atomic uint64_t counters[COUNTERS];
    struct collective_counts collectives[COLLECTIVES];
};

struct thread_measures *measures_create(void) rarely_called __attribute__((returns_nonnull));

static inline struct thread_measures *own_measures(void)
{
    struct thread_measures *measures = load_relaxed(&thread_self()->measures);
    return likely(measures) ? measures : measures_create();
}

// counter_tally is for code that has already tested measuring().
#define counter_tally(name, amount) tally(&own_measures()->counters[COUNTER_##name], amount)
#define counter_add(name, amount) (measuring() ? counter_tally(name, amount) : (void)0)

#define timer_start() (measuring() ? ticks_now() : 0)
#define timer_stop(name, start) \
    (unlikely(start) ? counter_tally(name, ticks_since(start)) : (void)0)

// A level, with the watermarks that tools keep of it. All zeros is a valid start.
struct gauge {
    _Atomic int64_t value;
    struct mark *_Atomic marks;
    // For a queue: no running watermark moves while the level stays between these.
    _Atomic int64_t ceiling, floor;
};

// One handle's watermark. It stays in its gauge's list after the handle is freed, for reuse.
struct mark {
    struct mark *next;
    _Atomic uint64_t high, low; // twice the level, plus 1 while the handle is started
    struct gauge *gauge;
    bool in_use;
};

// Updates the watermarks after the level has risen. Any thread may call it.
void gauge_rose(struct gauge *gauge, int64_t level);

// A queue's gauge has one writer at a time, which calls queue_grew or queue_shrank after a change.
void queue_passed_ceiling(struct gauge *gauge) rarely_called;
void queue_passed_floor(struct gauge *gauge) rarely_called;

static inline bool queue_is_over_ceiling(const struct gauge *gauge)
{
    return load_relaxed(&gauge->value) > load_relaxed(&gauge->ceiling);
}

static inline void queue_grew(struct gauge *gauge)
{
    if (queue_is_over_ceiling(gauge))
        queue_passed_ceiling(gauge);
}

static inline void queue_shrank(struct gauge *gauge)
{
    if (load_relaxed(&gauge->value) < load_relaxed(&gauge->floor))
        queue_passed_floor(gauge);
}

// Call it after a watermark has changed. The next change of the level then examines them all.
void gauge_reset_bounds(struct gauge *gauge);

// Any thread may call it. It costs an atomic addition, so do not use it for each message.
void gauge_change(struct gauge *gauge, int64_t amount);
#define gauge_add(name, amount) gauge_change(&gauge_##name, amount)

// Call it after tool_forget, and before the gauge's memory is freed.
void gauge_destroy(struct gauge *gauge);

// Call it before destroying an object that variables or events can be bound to. Its handles keep
// their last values, and its registrations get no more events.
void tool_forget(const void *object);

// counters.c defines the gauges. The layer that owns each other variable defines its function.
#define GAUGE(name, ...) extern struct gauge gauge_##name;
#define PROBE(name, ...) uint64_t probe_##name(void *object, int element);
#define STATE PROBE
#define QUEUE(name, ...) struct gauge *gauge_of_##name(void *comm);
#include "each_counter.h"

// Returns the communicator whose handle is stored at that address, or NULL.
void *bound_comm(const void *address);
int bound_peer_count(const void *comm);
struct tuning *bound_tuning(void *comm);
