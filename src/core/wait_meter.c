// The counters and events of waiting.
#include "core/wait_meter.h"

#define raise_of_wait(name, wait, ...)                                                  \
    event_raise(name, NULL, (wait)->comm ? (int64_t)(wait)->comm->id : 0, (wait)->peer, \
                (wait)->tag, ##__VA_ARGS__)

void wait_meter_lap(struct wait_meter *meter, enum counter kind)
{
    const int64_t ticks = ticks_since(meter->counted_until);
    struct thread_measures *measures = own_measures();
    tally(&measures->counters[kind], ticks);
    tally(&measures->counters[COUNTER_wait_time], ticks);
    meter->counted_until += ticks;
    meter->idle += ticks;
}

void wait_meter_run(struct wait_meter *meter, const struct wait *wait)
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

void wait_meter_stop(const struct wait_meter *meter, const struct wait *wait)
{
    if (meter->idle)
        raise_of_wait(wait_end, wait, ticks_to_nanoseconds(meter->idle));
}

void meter_fall_asleep(struct wait_meter *meter, const struct wait *wait)
{
    meter_run(meter, wait);
    if (!meter->counted_until || meter->asleep_since)
        return;
    meter->asleep_since = meter->counted_until;
    counter_tally(sleeps, 1);
    raise_of_wait(sleep, wait);
}

void meter_wake(struct wait_meter *meter, const struct wait *wait)
{
    if (meter->asleep_since)
        raise_of_wait(wake, wait, ticks_to_nanoseconds(ticks_since(meter->asleep_since)));
    meter->asleep_since = 0;
}
