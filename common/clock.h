// The library's one clock.
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

// How far the host's clocks have moved between checkpoints and restarts. They change while all
// threads stand still, so a reader only has to see that no restart came between its two loads.
extern volatile int64_t nanoseconds_skipped, cycles_skipped;

// Nanoseconds; the same on all processes of a job on one host. It goes on across a restart.
static inline int64_t clock_now(void)
{
    for (struct timespec now;;) {
        const int64_t skipped = nanoseconds_skipped;
        clock_gettime(CLOCK_MONOTONIC, &now);
        if (skipped == nanoseconds_skipped)
            return now.tv_sec * SECOND + now.tv_nsec - skipped;
    }
}
