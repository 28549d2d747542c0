// Feeding the performance variables of counters.def.
#pragma once

#include "base/thread.h"
#include "common/ticks.h"
#include "settings.h"

// Whether a tool has a handle of a variable or an event, or src/observe is recording. If not, a
// site costs this one test.
extern _Atomic bool tool_is_attached in_this_library, tool_has_handles in_this_library;
// The acquire pairs with tool_attach, so that the clock is calibrated.
#define measuring() (MEASURING_IS_BUILT && unlikely(flag_is_set(&tool_is_attached)))

// The busiest sites then ask whether anybody but src/observe listens.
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

// Only its thread writes it. Readers add up those of all threads.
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

// For a site that has asked measuring() itself.
#define counter_tally(name, amount) tally(&own_measures()->counters[COUNTER_##name], amount)
#define counter_add(name, amount) (measuring() ? counter_tally(name, amount) : (void)0)

#define timer_start() (measuring() ? ticks_now() : 0)
#define timer_stop(name, start) \
    (unlikely(start) ? counter_tally(name, ticks_since(start)) : (void)0)

// A level that handles can keep watermarks of. Zeroed, it is ready.
struct gauge {
    _Atomic int64_t value;
    struct mark *_Atomic marks;
    // For a queue: levels between these move no running mark.
    _Atomic int64_t ceiling, floor;
};

// One handle's watermark. It stays with its gauge, to be used again.
struct mark {
    struct mark *next;
    _Atomic uint64_t high, low; // twice the level, plus 1 while it runs
    struct gauge *gauge;
    bool in_use;
};

// Any thread may call it, after raising the level.
void gauge_rose(struct gauge *gauge, int64_t level);

// For a queue, which one thread at a time changes. Call one of the last two after each change.
void queue_passed_ceiling(struct gauge *gauge) rarely_called;
void queue_passed_floor(struct gauge *gauge) rarely_called;

static inline bool queue_is_over_ceiling(const struct gauge *gauge)
{
    return load_relaxed(&gauge->value) > load_relaxed(&gauge->ceiling);
}

static inline bool queue_is_under_floor(const struct gauge *gauge)
{
    return load_relaxed(&gauge->value) < load_relaxed(&gauge->floor);
}

static inline void queue_grew(struct gauge *gauge)
{
    if (queue_is_over_ceiling(gauge))
        queue_passed_ceiling(gauge);
}

static inline void queue_shrank(struct gauge *gauge)
{
    if (queue_is_under_floor(gauge))
        queue_passed_floor(gauge);
}

// After a handle has changed a mark. The next change of the level then looks at all marks.
void gauge_forget_bounds(struct gauge *gauge);

// Any thread may call it, so it costs an atomic addition: not for each message.
void gauge_change(struct gauge *gauge, int64_t amount);
#define gauge_add(name, amount) gauge_change(&gauge_##name, amount)

// Before its memory is freed, and after tool_forget.
void gauge_destroy(struct gauge *gauge);

// Call it before destroying an object that variables or events can be bound to. Its handles keep
// their last values, and its registrations get no more events.
void tool_forget(const void *object);

// What the layers above define for the variables.
#define GAUGE(name, ...) extern struct gauge gauge_##name;
#define PROBE(name, ...) uint64_t probe_##name(void *object, int element);
#define STATE PROBE
#define QUEUE(name, ...) struct gauge *gauge_of_##name(void *comm);
#include "each_counter.h"

// The communicator whose handle is at that address, or NULL.
void *bound_comm(const void *address);
int bound_peer_count(const void *comm);
struct tuning *bound_tuning(void *comm);
