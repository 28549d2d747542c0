// The supervisor's event loop, on epoll.
#include "mpiexec/loop.h"

#include <err.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

// This limit keeps a flood on one descriptor from delaying signals and deadlines.
enum { MOST_EVENTS_AT_ONCE = 256 };

static int epoll;

int loop_start(void)
{
    epoll = epoll_create1(EPOLL_CLOEXEC);
    if (epoll < 0)
        err(EXIT_FAILURE, "cannot listen to the ranks");
    return epoll;
}

void loop_watch(struct watch *watch, uint32_t events)
{
    if (events == watch->events)
        return;
    const int change = !events ? EPOLL_CTL_DEL : watch->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    if (epoll_ctl(epoll, change, watch->fd, &(struct epoll_event){events, {.ptr = watch}}))
        err(EXIT_FAILURE, "cannot listen to the ranks");
    watch->events = events;
}

void loop_poll(void)
{
    // One event at a time, since handling one may free the watch of another.
    struct epoll_event event;
    for (int i = 0; i < MOST_EVENTS_AT_ONCE && epoll_wait(epoll, &event, 1, 0) == 1; i++) {
        const struct watch *watch = event.data.ptr;
        watch->ready(watch->owner);
    }
}

static void read_timer(void *owner)
{
    const struct timer *timer = owner;
    if (read(timer->watch.fd, &(uint64_t){0}, sizeof(uint64_t)) > 0)
        timer->expired();
}

void timer_set(struct timer *timer, int64_t delay, bool repeats)
{
    if (!timer->watch.events)
        timer->watch =
            (struct watch){timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), read_timer, timer};
    const struct timespec time = {delay / SECOND, delay % SECOND}, never = {0};
    timerfd_settime(timer->watch.fd, 0, &(struct itimerspec){repeats ? time : never, time}, NULL);
    loop_watch(&timer->watch, EPOLLIN);
}
