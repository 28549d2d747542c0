// The one lock that the library uses. Each belongs to a class, and waits are timed by class.
#pragma once

#include "base/thread.h"

enum { LOCK_FREE, LOCK_HELD, LOCK_CONTENDED };

struct lock {
    _Atomic uint32_t state;
    enum lock_class class;
};

#define LOCK_INIT(name)              \
    {                                \
        LOCK_FREE, LOCK_CLASS_##name \
    }

// False while only one thread at a time is inside the library; locks then cost nothing.
// It is set while no lock is held, and never cleared.
extern bool threads_are_concurrent;

void lock_wait(struct lock *lock);
void lock_wake(struct lock *lock);

static inline bool lock_try(struct lock *lock)
{
    if (likely(!threads_are_concurrent))
        return true;
    uint32_t expected = LOCK_FREE;
    // Acquires what lock_release published.
    if (!atomic_compare_exchange_strong_explicit(&lock->state, &expected, LOCK_HELD,
                                                 memory_order_acquire, memory_order_relaxed))
        return false;
    add_relaxed(&thread_self()->locks[lock->class].acquired, 1);
    return true;
}

static inline void lock_acquire(struct lock *lock)
{
    if (unlikely(!lock_try(lock)))
        lock_wait(lock);
}

static inline void lock_release(struct lock *lock)
{
    if (likely(!threads_are_concurrent))
        return;
    // Pairs with the acquire in lock_try and lock_wait.
    if (atomic_exchange_explicit(&lock->state, LOCK_FREE, memory_order_release) == LOCK_CONTENDED)
        lock_wake(lock);
}
