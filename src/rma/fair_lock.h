// A readers-writer lock in a window's shared memory, on which nobody starves.
//
// Both words count exclusive holders in their low half and shared holders in their high half. The
// value of `asked` before a rank adds itself is its ticket, and `released` catches up with it.
#pragma once

#include "common/compiler.h"

struct win;

struct fair_lock {
    _Atomic uint64_t asked, released;
    _Atomic int waiters;
} line_aligned;

enum lock_mode { MODE_EXCLUSIVE, MODE_SHARED };

static inline uint64_t fair_lock_unit(enum lock_mode mode)
{
    return mode == MODE_SHARED ? UINT64_C(1) << 32 : 1;
}

// Whether an exclusive locker holds it or waits for it.
static inline bool fair_lock_is_wanted_alone(struct fair_lock *lock)
{
    // In this order, so that a holder is never missed.
    const uint32_t released = (uint32_t)atomic_load(&lock->released);
    return (uint32_t)atomic_load(&lock->asked) != released;
}

// `owner` is the rank whose lock it is.
void fair_lock_acquire(struct win *win, struct fair_lock *lock, enum lock_mode mode, int owner);
// Takes every rank's `epoch_lock`, shared.
void fair_lock_acquire_all(struct win *win);
void fair_lock_release(struct win *win, struct fair_lock *lock, enum lock_mode mode);

// Waits for something that others change before they wake the waiters of the same lock.
void fair_lock_await(struct win *win, struct fair_lock *lock, int owner, bool (*is_over)(void *),
                     void *argument);
void fair_lock_wake_waiters(struct win *win);

static inline bool fair_lock_has_waiters(struct fair_lock *lock)
{
    return atomic_load(&lock->waiters);
}
