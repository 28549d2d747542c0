// Taking turns on a window's locks. All orderings here are sequentially consistent: a releaser
// either sees a waiter's mark and wakes it, or the waiter sees the release.
#include "rma/fair_lock.h"

#include "common/clock.h"
#include "core/progress.h"
#include "mpit/events.h"
#include "rma/win.h"

// On a crowded machine the next in line is seldom running, so a strict queue costs a switch of
// processes for each turn. There a rank first tries for this long to find the lock free.
#define PATIENCE (10 * MILLISECOND)
// It must end well before a wait can be taken for a deadlock.
#define LONGEST_SWEEP_PATIENCE (250 * MILLISECOND)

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

static inline bool is_granted_at_once(struct ticket *ticket)
{
    const bool is_crowded = machine_is_crowded;
    if (likely(is_crowded ? take_if_free(ticket) : get_in_line(ticket)))
        return true;
    if (is_crowded)
        ticket->out_of_line_until = clock_now() + PATIENCE;
    return false;
}

void fair_lock_acquire(struct win *win, struct fair_lock *lock, enum lock_mode mode, int owner)
{
    struct ticket ticket = {.lock = lock, .mode = mode};
    if (!is_granted_at_once(&ticket))
        fair_lock_await(win, lock, owner, has_its_turn, &ticket);
}

// Takes the ranks' locks in turn, round the window.
struct sweep {
    struct win *win;
    int first, held;
    struct ticket ticket; // for the lock after those that are held
    int64_t patience, deadline;
};

static int rank_in_sweep(const struct sweep *sweep, int steps)
{
    const int until_end = sweep->win->comm->size - sweep->first;
    return steps < until_end ? sweep->first + steps : steps - until_end;
}

// The holder of the lock that we wait for may want one of ours, so in the end we let go of those.
// Patience grows, or long exclusive epochs on two ranks could keep us out for good.
static bool has_its_turn_in_sweep(void *argument)
{
    struct sweep *sweep = argument;
    if (has_its_turn(&sweep->ticket))
        return true;
    if (sweep->held && clock_now() > sweep->deadline) {
        for (int i = 0; i < sweep->held; i++)
            fair_lock_release(sweep->win, &sweep->win->controls[rank_in_sweep(sweep, i)].epoch_lock,
                              MODE_SHARED);
        sweep->first = rank_in_sweep(sweep, sweep->held);
        sweep->held = 0;
        sweep->patience = min64(2 * sweep->patience, LONGEST_SWEEP_PATIENCE);
    }
    return false;
}

void fair_lock_acquire_all(struct win *win)
{
    for (struct sweep sweep = {.win = win, .patience = 2 * PATIENCE}; sweep.held < win->comm->size;
         sweep.held++) {
        const int rank = rank_in_sweep(&sweep, sweep.held);
        sweep.ticket = (struct ticket){&win->controls[rank].epoch_lock, MODE_SHARED};
        if (is_granted_at_once(&sweep.ticket))
            continue;
        sweep.deadline = clock_now() + sweep.patience;
        fair_lock_await(win, sweep.ticket.lock, rank, has_its_turn_in_sweep, &sweep);
    }
}

void fair_lock_release(struct win *win, struct fair_lock *lock, enum lock_mode mode)
{
    atomic_fetch_add(&lock->released, fair_lock_unit(mode));
    if (unlikely(fair_lock_has_waiters(lock)))
        fair_lock_wake_waiters(win);
}
