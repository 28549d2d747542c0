// The launcher's deadlines, in seconds on the monotonic clock.
#pragma once

#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <time.h>

#define NEVER HUGE_VAL

static inline int64_t nanoseconds_on(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

static inline double now(void)
{
    return (double)nanoseconds_on(CLOCK_MONOTONIC) * 1e-9;
}

static inline double earlier(double a, double b)
{
    return a < b ? a : b;
}

// As a timeout for epoll_wait, rounded up.
static inline int milliseconds_until(double deadline)
{
    double left = (deadline - now()) * 1e3;
    return left <= 0 ? 0 : (int)earlier(left + 1, INT_MAX);
}
