// The supervisor's event loop: the descriptors, timers and deadlines that it waits for.
#pragma once

#include "common/clock.h"

#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/queue.h>

// The first item of a LIST, linked by `link`, whose field has the value; NULL if there is none.
#define LIST_FIND(list, field, value)            \
    __extension__({                              \
        __auto_type item_ = LIST_FIRST(list);    \
        while (item_ && item_->field != (value)) \
            item_ = LIST_NEXT(item_, link);      \
        item_;                                   \
    })

struct watch {
    int fd;
    void (*ready)(void *owner);
    void *owner;
    uint32_t events; // the epoll events that are being watched
};

// Returns a descriptor that is readable when loop_poll has work.
int loop_start(void);
void loop_poll(void);

// Sets the events to watch. 0 removes the watch; do that before closing its descriptor.
void loop_watch(struct watch *watch, uint32_t events);

struct timer {
    struct watch watch;
    void (*expired)(void); // expirations that were missed, as while suspended, count as one
};

// Makes the timer expire after `delay` nanoseconds, and with that period if it `repeats`.
void timer_set(struct timer *timer, int64_t delay, bool repeats);

// Deadlines are in seconds on the monotonic clock.
#define NEVER HUGE_VAL

static inline double now(void)
{
    return (double)clock_now() / SECOND;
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
