// Taking turns on a window's locks. All orderings here are sequentially consistent: a releaser
// either sees a waiter's mark and wakes it, or the waiter sees the release.
#include "rma/fair_lock.h"

#include "base/clock.h"
#include "core/progress.h"
#include "rma/win.h"
#include "tool/events.h"

// On a crowded machine the next in line is seldom running, so a strict queue costs a switch of
// processes for each turn. There a rank first tries for this long to find the lock free.
#define PATIENCE (10 * MILLISECOND)

struct ticket {
    struct fair_lock *lock;
    enum lock_mode mode;
    uint64_t earlier;          // those who asked before
    int64_t out_of_line_until; // 0 once it is in line
};

static inline bool is_granted(const struct ticket *ticket)
{
    const uint64_t released = atomic_load(&ticket->lock->released);
    return ticket->mode == MODE_SHARED ? (uint32_t)released == (uint32_t)ticket->earlier
                                       : released == ticket->earlier;
}

static inline bool take_if_free(struct ticket *ticket)
{
    ticket->earlier = atomic_load(&ticket->lock->asked);
    while (is_granted(ticket))
        if (atomic_compare_exchange_weak(&ticket->lock->asked, &ticket->earlier,
                                         ticket->earlier + fair_lock_unit(ticket->mode)))
            return true;
    return false;
}

static inline bool get_in_line(struct ticket *ticket)
{
    ticket->out_of_line_until = 0;
    ticket->earlier = atomic_fetch_add(&ticket->lock->asked, fair_lock_unit(ticket->mode));
    return is_granted(ticket);
}

static bool has_its_turn(void *argument)
{
    struct ticket *ticket = argument;
    if (!ticket->out_of_line_until)
        return is_granted(ticket);
    return clock_now() < ticket->out_of_line_until ? take_if_free(ticket) : get_in_line(ticket);
}

void fair_lock_await(struct win *win, struct fair_lock *lock, int owner, bool (*is_over)(void *),
                     void *argument)
{
    _Atomic int *waiting_threads = &win->controls[win->comm->rank].waiting_threads;
    const int64_t start = event_is_wanted(window_lock_contended) ? clock_now() : 0;
    const int64_t timer = timer_start();
    atomic_fetch_add(waiting_threads, 1);
    atomic_fetch_add(&lock->waiters, 1);
    wait_until(&(struct wait){.is_over = is_over,
                              .argument = argument,
                              .comm = win->comm,
                              .peer = owner, // whose lock it is; any member may hold it
                              .tag = MPI_ANY_TAG});
    atomic_fetch_sub(&lock->waiters, 1);
    atomic_fetch_sub(waiting_threads, 1);
    counter_add(window_lock_waits, 1);
    timer_stop(window_lock_wait_time, timer);
    if (start)
        event_raise(window_lock_contended, NULL, win_number(win), owner, clock_now() - start);
}

void fair_lock_wake_waiters(struct win *win)
{
    for (int rank = 0; rank < win->comm->size; rank++)
        if (atomic_load(&win->controls[rank].waiting_threads))
            shm_wake(group_process(win->comm->group, rank));
}

void fair_lock_acquire(struct win *win, struct fair_lock *lock, enum lock_mode mode, int owner)
{
    struct ticket ticket = {.lock = lock, .mode = mode};
    const bool is_crowded = machine_is_crowded;
    if (likely(is_crowded ? take_if_free(&ticket) : get_in_line(&ticket)))
        return;
    if (is_crowded)
        ticket.out_of_line_until = clock_now() + PATIENCE;
    fair_lock_await(win, lock, owner, has_its_turn, &ticket);
}

void fair_lock_release(struct win *win, struct fair_lock *lock, enum lock_mode mode)
{
    atomic_fetch_add(&lock->released, fair_lock_unit(mode));
    if (unlikely(fair_lock_has_waiters(lock)))
        fair_lock_wake_waiters(win);
}
