// A readers-writer lock in a window's shared memory that starves nobody. Private to this folder.
//
// It is a ticket lock. Both words count exclusive lockers in their low half and shared lockers in
// their high half. A locker adds itself to `requested`, whose old value is its ticket. It has the
// lock once `released` has reached the ticket; a shared locker compares only the low halves.
#pragma once

#include "common/compiler.h"

struct win;

struct fair_lock {
    _Atomic uint64_t requested, released;
    _Atomic int waiters;
} line_aligned;

enum lock_mode { MODE_EXCLUSIVE, MODE_SHARED };

static inline uint64_t fair_lock_unit(enum lock_mode mode)
{
    return mode == MODE_SHARED ? UINT64_C(1) << 32 : 1;
}

// Whether an exclusive locker holds it or waits for it.
static inline bool fair_lock_is_wanted_exclusively(struct fair_lock *lock)
{
    // Reading `released` first ensures that a holder is never missed.
    const uint32_t released = (uint32_t)atomic_load(&lock->released);
    return (uint32_t)atomic_load(&lock->requested) != released;
}

// `owner` is the rank whose lock it is.
int fair_lock_acquire(struct win *win, struct fair_lock *lock, enum lock_mode mode, int owner);
bool fair_lock_try_exclusive(struct fair_lock *lock);
// Takes every rank's `epoch_lock`, shared.
int fair_lock_acquire_all(struct win *win);
void fair_lock_release(struct win *win, struct fair_lock *lock, enum lock_mode mode);
// Releases an exclusive lock with no fence.
void fair_lock_release_quickly(struct win *win, struct fair_lock *lock);

// Waits for a condition, as one of the lock's waiters. Whoever makes the condition true must call
// fair_lock_wake_waiters if the lock has any.
int fair_lock_await(struct win *win, struct fair_lock *lock, int owner, bool (*is_over)(void *),
                    void *argument);
void fair_lock_wake_waiters(struct win *win);

static inline bool fair_lock_has_waiters(struct fair_lock *lock)
{
    return atomic_load(&lock->waiters);
}
