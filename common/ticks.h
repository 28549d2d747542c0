// The clock of events, timers and traces. A tick is a cycle where the kernel trusts the processor's
// counter, which is three times as fast to read as clock_now. Elsewhere it is a nanosecond.
#pragma once

#include "clock.h"
#include "compiler.h"

// Valid after ticks_calibrate.
extern bool ticks_are_cycles;
extern int64_t ticks_per_second;

// Chooses the clock, which is all that ticks_now needs.
void ticks_choose(void);

struct moment {
    int64_t ticks, nanoseconds;
};

// Reads ticks_now and clock_now at the same moment.
struct moment ticks_moment(void);

// Chooses the clock and measures its rate. The first call takes two milliseconds.
void ticks_calibrate(void);

static inline int64_t ticks_now(void)
{
#if defined(__x86_64__)
    while (likely(ticks_are_cycles)) {
        const int64_t skipped = cycles_skipped, cycles = (int64_t)__builtin_ia32_rdtsc();
        if (likely(skipped == cycles_skipped))
            return cycles - skipped;
    }
#endif
    return clock_now();
}

// Never negative, although the processor may read its counter a little out of order.
static inline int64_t ticks_since(int64_t start)
{
    return max64(ticks_now() - start, 0);
}

static inline int64_t ticks_to_nanoseconds(int64_t ticks)
{
    return (int64_t)((double)ticks * SECOND / (double)ticks_per_second);
}
