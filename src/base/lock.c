// The slow path of a lock, where the wait is timed.
#include "base/lock.h"

#include "base/clock.h"
#include "base/futex.h"

// Locks are held for far less time than it takes to sleep and wake.
enum { SPINS_BEFORE_SLEEP = 100 };

bool threads_are_concurrent;

static bool spin_for(struct lock *lock)
{
    for (int spin = 0; spin < SPINS_BEFORE_SLEEP; spin++) {
        if (load_relaxed(&lock->state) == LOCK_FREE && lock_try(lock))
            return true;
        cpu_relax();
    }
    return false;
}

void lock_wait(struct lock *lock)
{
    struct lock_counts *counts = &thread_self()->locks[lock->class];
    const int64_t start = clock_now();
    if (!spin_for(lock)) {
        // Acquires what lock_release published.
        while (atomic_exchange_explicit(&lock->state, LOCK_CONTENDED, memory_order_acquire))
            futex_wait(&lock->state, LOCK_CONTENDED, FUTEX_FOREVER);
        add_relaxed(&counts->acquired, 1);
    }
    add_relaxed(&counts->contended, 1);
    add_relaxed(&counts->wait_time, clock_now() - start);
}

void lock_wake(struct lock *lock)
{
    futex_wake(&lock->state, 1);
}
