// Times one wait for MPI_T. Private to this folder. The clock is read only after idle polls, so it
// does not delay the message that ends the wait, and moving data does not count as waiting.
#pragma once

#include "core/progress.h"
#include "mpit/events.h"

// It starts as all zeros. All times are in ticks.
struct wait_meter {
    int64_t counted_until; // 0 while it does not run
    int64_t idle;          // the total so far; 0 until wait_begin has been raised
    int64_t asleep_since;
};

#define raise_of_wait(name, wait, ...)                                                  \
    event_raise(name, NULL, (wait)->comm ? (int64_t)(wait)->comm->id : 0, (wait)->peer, \
                (wait)->tag, ##__VA_ARGS__)

static never_inline void wait_meter_lap(struct wait_meter *meter, enum counter kind)
{
    const int64_t ticks = ticks_since(meter->counted_until);
    struct thread_measures *measures = own_measures();
    tally(&measures->counters[kind], ticks);
    tally(&measures->counters[COUNTER_wait_time], ticks);
    meter->counted_until += ticks;
    meter->idle += ticks;
}

static never_inline void wait_meter_run(struct wait_meter *meter, const struct wait *wait)
{
    if (meter->counted_until) {
        wait_meter_lap(meter, COUNTER_spin_wait_time);
        return;
    }
    if (!meter->idle) {
        meter->idle = 1;
        tell_tool_observer(wait_begun);
        counter_tally(waits, 1);
        raise_of_wait(wait_begin, wait);
    }
    meter->counted_until = ticks_now();
}

static never_inline void wait_meter_stop(const struct wait_meter *meter, const struct wait *wait)
{
    if (meter->idle)
        raise_of_wait(wait_end, wait, ticks_to_nanoseconds(meter->idle));
}

// Call it before each call of mailbox_sleep, and meter_wake once sleeping has ended.
static never_inline void meter_fall_asleep(struct wait_meter *meter, const struct wait *wait)
{
    if (measuring())
        wait_meter_run(meter, wait);
    if (!meter->counted_until || meter->asleep_since)
        return;
    meter->asleep_since = meter->counted_until;
    counter_tally(sleeps, 1);
    raise_of_wait(sleep, wait);
}

static never_inline void meter_wake(struct wait_meter *meter, const struct wait *wait)
{
    if (meter->asleep_since)
        raise_of_wait(wake, wait, ticks_to_nanoseconds(ticks_since(meter->asleep_since)));
    meter->asleep_since = 0;
}

// Starts or continues the timing. Call it after a poll that found nothing.
static inline void meter_run(struct wait_meter *meter, const struct wait *wait)
{
    if (measuring())
        wait_meter_run(meter, wait);
}

// Pauses between two polls, unless reading the clock has already taken as long.
static inline void meter_relax(const struct wait_meter *meter)
{
    if (!MEASURING_IS_BUILT || likely(!meter->counted_until))
        cpu_relax();
}

// Adds the time since the clock was last read to that counter.
static inline void meter_lap(struct wait_meter *meter, enum counter kind)
{
    if (MEASURING_IS_BUILT && unlikely(meter->counted_until))
        wait_meter_lap(meter, kind);
}

static inline void meter_pause(struct wait_meter *meter)
{
    meter->counted_until = 0;
}

static inline void meter_stop(const struct wait_meter *meter, const struct wait *wait)
{
    if (events_may_be_wanted(EVENT_BIT(wait_end)))
        wait_meter_stop(meter, wait);
}
