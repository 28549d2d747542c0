// Times one wait for the tools. The clock is read only between polls that found nothing, so the
// answer that ends a wait is not held up, and moving data does not count as waiting.
#pragma once

#include "core/progress.h"
#include "mpit/events.h"

// Zeroed, it is ready. All times are ticks.
struct wait_meter {
    int64_t counted_until; // 0 while it does not run
    int64_t idle;          // not 0 once the wait has been reported
    int64_t asleep_since;
};

void wait_meter_run(struct wait_meter *meter, const struct wait *wait);
void wait_meter_lap(struct wait_meter *meter, enum counter kind);
void wait_meter_stop(const struct wait_meter *meter, const struct wait *wait);
// Before each nap of one sleep, and after the last.
void meter_fall_asleep(struct wait_meter *meter, const struct wait *wait);
void meter_wake(struct wait_meter *meter, const struct wait *wait);

// After a poll that found nothing.
static inline void meter_run(struct wait_meter *meter, const struct wait *wait)
{
    if (measuring())
        wait_meter_run(meter, wait);
}

// Between two polls. Reading the clock has taken as long as the pause would.
static inline void meter_relax(const struct wait_meter *meter)
{
    if (!MEASURING_IS_BUILT || likely(!meter->counted_until))
        cpu_relax();
}

// Adds the time since it was last read to that counter.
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
