// Times one wait for MPI_T. The clock is read only between polls that found nothing, so it does not
// delay the message that ends the wait, and moving data does not count as waiting. Private to this
// folder.
#pragma once

#include "core/progress.h"
#include "mpit/events.h"

// It starts as all zeros. All times are in ticks.
struct wait_meter {
    int64_t counted_until; // 0 while it does not run
    int64_t idle;          // the total so far; 0 until wait_begin has been raised
    int64_t asleep_since;
};

void wait_meter_run(struct wait_meter *meter, const struct wait *wait);
void wait_meter_lap(struct wait_meter *meter, enum counter kind);
void wait_meter_stop(const struct wait_meter *meter, const struct wait *wait);
// Call the first before each call of mailbox_sleep, and the second once sleeping has ended.
void meter_fall_asleep(struct wait_meter *meter, const struct wait *wait);
void meter_wake(struct wait_meter *meter, const struct wait *wait);

// After a poll that found nothing.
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
