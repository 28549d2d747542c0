// The monotonic clock that the library and the commands use.
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

// How far the host's clocks have moved between checkpoints and their restarts. A restart changes
// these while all threads are stopped, so a reader loads one before and after reading the clock,
// and tries again if it has changed.
extern volatile int64_t nanoseconds_skipped, cycles_skipped;

// In nanoseconds. A job's processes on one host agree on it, and it does not jump at a restart.
static inline int64_t clock_now(void)
{
    for (struct timespec now;;) {
        const int64_t skipped = nanoseconds_skipped;
        clock_gettime(CLOCK_MONOTONIC, &now);
        if (skipped == nanoseconds_skipped)
            return now.tv_sec * SECOND + now.tv_nsec - skipped;
    }
}
