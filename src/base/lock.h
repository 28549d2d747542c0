// The one lock that the library uses. Each belongs to a class, and waits are timed by class.
#pragma once

#include "base/thread.h"

enum { LOCK_FREE, LOCK_HELD, LOCK_CONTENDED };
enum { LOCK_ROOM = 48 };

// What a thread leaves for the holder of a busy lock to do.
struct lock_work {
    struct lock_work *next;
    void (*run)(struct lock_work *work);
};

struct lock {
    _Atomic uint32_t state;
    enum lock_class class;
    _Atomic int holder; // its thread id; kept only while locks_are_special
    struct lock_work *_Atomic left_work;
    void *room[LOCK_ROOM / sizeof(void *)]; // for a mutex of another kind than the futex
};

#define LOCK_INIT(name)            \
    {                              \
        .class = LOCK_CLASS_##name \
    }

// False while only one thread at a time is inside the library; locks then cost nothing.
// It is set while no lock is held, and never cleared.
extern _Atomic bool concurrency_is_on in_this_library;
// Threads may start sessions at once. The acquire pairs with core_start, after the locks are
// chosen.
#define threads_are_concurrent flag_is_set(&concurrency_is_on)
// Set for good once a tool measures, or the kind or granularity is not the default.
extern _Atomic bool locks_are_special in_this_library;

bool lock_try_special(struct lock *lock);
void lock_release_special(struct lock *lock);
void lock_wait(struct lock *lock);
bool lock_wait_unless_work_is_left(struct lock *lock);
void lock_wake(struct lock *lock);

static inline bool futex_lock_try(struct lock *lock)
{
    uint32_t expected = LOCK_FREE;
    // Acquires what futex_lock_release published.
    return atomic_compare_exchange_strong_explicit(&lock->state, &expected, LOCK_HELD,
                                                   memory_order_acquire, memory_order_relaxed);
}

static inline void futex_lock_release(struct lock *lock)
{
    // Pairs with the acquires in futex_lock_try and futex_lock_acquire.
    if (atomic_exchange_explicit(&lock->state, LOCK_FREE, memory_order_release) == LOCK_CONTENDED)
        lock_wake(lock);
}

static inline bool lock_try(struct lock *lock)
{
    if (likely(!threads_are_concurrent))
        return true;
    return unlikely(load_relaxed(&locks_are_special)) ? lock_try_special(lock)
                                                      : futex_lock_try(lock);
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
    if (unlikely(load_relaxed(&locks_are_special)))
        lock_release_special(lock);
    else
        futex_lock_release(lock);
}

// For what any thread may use at any time, whatever MPI's thread level. Such a lock is always a
// futex of its own, and no ordinary lock is taken under it.
void lock_acquire_always(struct lock *lock);
bool lock_try_always(struct lock *lock);
void lock_release_always(struct lock *lock);

// Has the work done under the lock, by its holder, in the order in which work was left, and before
// anybody next acquires it. Only for lock_policy.leaves_work.
void lock_leave_work(struct lock *lock, struct lock_work *work, void (*run)(struct lock_work *));

// The granularity and the kind of mutex. They are chosen once, before threads are concurrent.
struct lock_policy {
    const struct lock_kind *kind;
    bool one_lock;     // all locks are the same one,
    bool around_calls; // which is also held from the start of a call to its end
    bool leaves_work;  // at busy channels
    bool is_unusual;   // set by locks_choose
};

extern struct lock_policy lock_policy;

// The policy has been chosen, and takes no lock around calls.
extern _Atomic bool calls_are_plain;

void locks_choose(struct lock_policy policy);

// Takes and drops the lock around a call, if the policy has one.
void call_lock_acquire(struct thread *thread);
void call_lock_release(struct thread *thread);

static inline struct thread *call_lock_suspend(struct thread *thread)
{
    if (likely(!thread->holds_call_lock))
        return NULL;
    call_lock_release(thread);
    return thread;
}

static inline void call_lock_resume(struct thread **suspended)
{
    if (unlikely(*suspended))
        call_lock_acquire(*suspended);
}

// Lets go of that lock to the end of the block, which blocks or runs the program's code.
#define WITHOUT_CALL_LOCK()                                                        \
    struct thread *suspended_ __attribute__((cleanup(call_lock_resume), unused)) = \
        call_lock_suspend(thread_self())

static inline bool thread_holds_a_lock(const struct thread *thread)
{
    return thread->locks_held || thread->holds_call_lock;
}

// How the tool layer hears of locks.
struct lock_observer {
    // The thread has the lock now. `holder` had it when the wait began; 0 if that is not known.
    void (*waited)(enum lock_class class, int64_t nanoseconds, int holder);
    // The thread has let go of its last lock, and has work_after_unlock set.
    void (*unlocked)(struct thread *thread);
};

// From now on every acquisition is counted.
void locks_observe(const struct lock_observer *observer);
