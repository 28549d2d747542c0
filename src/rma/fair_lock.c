// Acquires and releases the locks in a window's shared memory. All accesses are sequentially
// consistent, so either a releaser sees a waiter and wakes it, or the waiter sees the release.
#include "rma/fair_lock.h"

#include "common/clock.h"
#include "common/remote_access_order.h"
#include "mpit/events.h"
#include "rma/win.h"

// With more ranks than processors, the next rank in the queue is seldom running, so each handover
// costs a context switch. A rank then tries for this long to find the lock free before it queues.
#define LONGEST_UNQUEUED_WAIT (10 * MILLISECOND)
// This must be well below the time after which deadlock detection examines a wait.
#define LONGEST_SWEEP_TIMEOUT (250 * MILLISECOND)

struct ticket {
    struct fair_lock *lock;
    enum lock_mode mode;
    uint64_t earlier;   // the value of `requested` before this ticket
    int64_t enqueue_at; // the time at which to join the queue; 0 once it has joined
};

static inline bool is_granted(const struct ticket *ticket)
{
    const uint64_t released = atomic_load(&ticket->lock->released);
    return ticket->mode == MODE_SHARED ? (uint32_t)released == (uint32_t)ticket->earlier
                                       : released == ticket->earlier;
}

static inline bool take_if_free(struct ticket *ticket)
{
    ticket->earlier = atomic_load(&ticket->lock->requested);
    while (is_granted(ticket))
        if (atomic_compare_exchange_weak(&ticket->lock->requested, &ticket->earlier,
                                         ticket->earlier + fair_lock_unit(ticket->mode)))
            return true;
    return false;
}

static inline bool enqueue(struct ticket *ticket)
{
    ticket->enqueue_at = 0;
    ticket->earlier = atomic_fetch_add(&ticket->lock->requested, fair_lock_unit(ticket->mode));
    return is_granted(ticket);
}

static bool poll_ticket(void *argument)
{
    struct ticket *ticket = argument;
    if (!ticket->enqueue_at)
        return is_granted(ticket);
    return clock_now() < ticket->enqueue_at ? take_if_free(ticket) : enqueue(ticket);
}

int fair_lock_await(struct win *win, struct fair_lock *lock, int owner, bool (*is_over)(void *),
                    void *argument)
{
    _Atomic int *waiting_threads = &win->controls[win->comm->rank].waiting_threads;
    const int64_t start = event_is_wanted(window_lock_contended) ? clock_now() : 0;
    const int64_t timer = timer_start();
    atomic_fetch_add(waiting_threads, 1);
    atomic_fetch_add(&lock->waiters, 1);
    const int error = win_wait_until(win, owner, is_over, argument);
    atomic_fetch_sub(&lock->waiters, 1);
    atomic_fetch_sub(waiting_threads, 1);
    counter_add(window_lock_waits, 1);
    timer_stop(window_lock_wait_time, timer);
    if (start)
        event_raise(window_lock_contended, NULL, win_number(win), owner, clock_now() - start);
    return error;
}

void fair_lock_wake_waiters(struct win *win)
{
    for (int rank = 0; rank < win->comm->size; rank++)
        if (atomic_load(&win->controls[rank].waiting_threads))
            shm_wake(group_process(win->comm->group, rank));
}

static inline bool is_granted_at_once(struct ticket *ticket)
{
    const bool is_crowded = host_is_oversubscribed;
    if (likely(is_crowded ? take_if_free(ticket) : enqueue(ticket)))
        return true;
    if (is_crowded)
        ticket->enqueue_at = clock_now() + LONGEST_UNQUEUED_WAIT;
    return false;
}

int fair_lock_acquire(struct win *win, struct fair_lock *lock, enum lock_mode mode, int owner)
{
    struct ticket ticket = {.lock = lock, .mode = mode};
    if (!is_granted_at_once(&ticket))
        TRY(fair_lock_await(win, lock, owner, poll_ticket, &ticket));
    remote_order_notified();
    return MPI_SUCCESS;
}

bool fair_lock_try_exclusive(struct fair_lock *lock)
{
    return take_if_free(&(struct ticket){.lock = lock, .mode = MODE_EXCLUSIVE});
}

// The state of fair_lock_acquire_all, which locks the ranks in cyclic order, starting with `first`.
struct sweep {
    struct win *win;
    int first, held;
    struct ticket ticket; // for the lock after those that are held
    int64_t timeout, deadline;
};

static int rank_in_sweep(const struct sweep *sweep, int steps)
{
    const int until_end = sweep->win->comm->size - sweep->first;
    return steps < until_end ? sweep->first + steps : steps - until_end;
}

static void release_held(const struct sweep *sweep)
{
    for (int i = 0; i < sweep->held; i++)
        fair_lock_release(sweep->win, &sweep->win->controls[rank_in_sweep(sweep, i)].epoch_lock,
                          MODE_SHARED);
}

// The holder of the next lock may be waiting for one that we hold, so after a timeout we release
// ours. The timeout grows, since long exclusive epochs on two ranks could otherwise starve us.
static bool poll_sweep(void *argument)
{
    struct sweep *sweep = argument;
    if (poll_ticket(&sweep->ticket))
        return true;
    if (sweep->held && clock_now() > sweep->deadline) {
        release_held(sweep);
        sweep->first = rank_in_sweep(sweep, sweep->held);
        sweep->held = 0;
        sweep->timeout = min64(2 * sweep->timeout, LONGEST_SWEEP_TIMEOUT);
    }
    return false;
}

int fair_lock_acquire_all(struct win *win)
{
    for (struct sweep sweep = {.win = win, .timeout = 2 * LONGEST_UNQUEUED_WAIT};
         sweep.held < win->comm->size; sweep.held++) {
        const int rank = rank_in_sweep(&sweep, sweep.held);
        sweep.ticket = (struct ticket){&win->controls[rank].epoch_lock, MODE_SHARED};
        if (is_granted_at_once(&sweep.ticket))
            continue;
        sweep.deadline = clock_now() + sweep.timeout;
        const int error = fair_lock_await(win, sweep.ticket.lock, rank, poll_sweep, &sweep);
        if (error) {
            release_held(&sweep);
            return error;
        }
    }
    remote_order_notified();
    return MPI_SUCCESS;
}

void fair_lock_release(struct win *win, struct fair_lock *lock, enum lock_mode mode)
{
    remote_order_notify();
    atomic_fetch_add(&lock->released, fair_lock_unit(mode));
    if (unlikely(fair_lock_has_waiters(lock)))
        fair_lock_wake_waiters(win);
}

// Nobody else changes `released` meanwhile. The check for waiters can overtake the store and miss a
// waiter, but one that sleeps looks again when its timeout expires.
void fair_lock_release_quickly(struct win *win, struct fair_lock *lock)
{
    remote_order_notify();
    store_release(&lock->released, load_relaxed(&lock->released) + fair_lock_unit(MODE_EXCLUSIVE));
    if (unlikely(fair_lock_has_waiters(lock)))
        fair_lock_wake_waiters(win);
}
