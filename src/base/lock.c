// The slow paths of locks: timed waits, counting for tools, and policies other than the default.
#include "base/lock.h"

#include "common/clock.h"

_Atomic bool concurrency_is_on;
_Atomic bool locks_are_special, calls_are_plain;
struct lock_policy lock_policy = {.kind = &futex_kind};

static struct lock global_lock = LOCK_INIT(global);
static const struct lock_observer *_Atomic lock_observer;

void locks_choose(struct lock_policy policy)
{
    assert(policy.one_lock || !policy.around_calls);
    lock_policy = policy;
    lock_policy.is_unusual = policy.kind != &futex_kind || policy.one_lock || policy.defers_work;
    if (lock_policy.is_unusual)
        store_relaxed(&locks_are_special, true);
    store_release(&calls_are_plain, !policy.around_calls); // pairs with enter_any
}

void locks_observe(const struct lock_observer *observer)
{
    store_relaxed(&lock_observer, observer);
    store_relaxed(&locks_are_special, true);
}

// The histogram of waits: bucket 0 is under 1 us, bucket 1 under 10 us, and so on.
static int bucket_of(int64_t wait)
{
    int bucket = 0;
    for (int64_t limit = MICROSECOND; bucket < LOCK_WAIT_BUCKETS - 1 && wait >= limit; limit *= 10)
        bucket++;
    return bucket;
}

// Blocks for a mutex that was found busy, and records the wait.
static never_inline void wait_for(struct lock *lock, const struct lock_kind *kind)
{
    if (!MEASURING_IS_BUILT) {
        kind->acquire(lock);
        return;
    }
    const int holder = load_relaxed(&lock->holder);
    const int64_t start = clock_now();
    kind->acquire(lock);
    const int64_t wait = clock_now() - start;
    struct thread *thread = thread_self();
    struct lock_counts *counts = &thread->locks[lock->class];
    tally(&counts->contended, 1);
    tally(&counts->wait_time, wait);
    tally(&counts->waits[bucket_of(wait)], 1);
    const struct lock_observer *observer = load_relaxed(&lock_observer);
    if (observer) {
        thread->locks_held++;
        observer->waited(lock->class, wait, holder);
        thread->locks_held--;
    }
}

static always_inline void note_holder(struct thread *thread, struct lock *lock)
{
    store_relaxed(&lock->holder, thread->id);
    tally(&thread->locks[lock->class].acquired, 1);
}

static always_inline void after_release(struct thread *thread)
{
    if (unlikely(thread->work_after_unlock) && !thread_holds_a_lock(thread))
        load_relaxed(&lock_observer)->unlocked(thread);
}

// Runs the deferred work, oldest first. The lock is held.
static never_inline void run_deferred_work(struct lock *lock)
{
    struct lock_work *oldest = NULL;
    // Pairs with the push in lock_defer_work.
    for (struct lock_work *work = atomic_exchange(&lock->deferred_work, NULL), *next; work;
         work = next) {
        next = work->next;
        work->next = oldest;
        oldest = work;
    }
    for (struct lock_work *work = oldest, *next; work; work = next) {
        next = work->next;
        work->run(work);
    }
}

static always_inline void after_acquire(struct thread *thread, struct lock *lock)
{
    note_holder(thread, lock);
    thread->locks_held++;
    if (unlikely(load_relaxed(&lock->deferred_work)))
        run_deferred_work(lock);
}

static never_inline bool try_by_policy(struct lock *lock)
{
    struct thread *thread = thread_self();
    if (lock_policy.one_lock && thread_holds_a_lock(thread)) {
        thread->locks_held++;
        return true;
    }
    struct lock *mutex = lock_policy.one_lock ? &global_lock : lock;
    if (!lock_policy.kind->try(mutex))
        return false;
    after_acquire(thread, mutex);
    return true;
}

bool lock_try_special(struct lock *lock)
{
    struct thread *thread = thread_current;
    if (unlikely(lock_policy.is_unusual || !thread))
        return try_by_policy(lock);
    if (!futex_lock_try(lock))
        return false;
    note_holder(thread, lock);
    thread->locks_held++;
    return true;
}

void lock_wait(struct lock *lock)
{
    struct lock *mutex = lock_policy.one_lock ? &global_lock : lock;
    wait_for(mutex, lock_policy.kind);
    if (load_relaxed(&locks_are_special))
        after_acquire(thread_self(), mutex);
}

bool lock_wait_unless_deferring(struct lock *lock)
{
    if (!lock_policy.defers_work)
        lock_wait(lock);
    return !lock_policy.defers_work;
}

// This compare-and-swap changes nothing, but is ordered with the push in lock_defer_work: either
// this thread sees the work, or the thread that pushed it sees the lock free.
static bool has_deferred_work(struct lock *lock)
{
    struct lock_work *none = NULL;
    return !atomic_compare_exchange_strong(&lock->deferred_work, &none, NULL);
}

static never_inline void release_by_policy(struct lock *lock)
{
    struct thread *thread = thread_self();
    struct lock *mutex = lock_policy.one_lock ? &global_lock : lock;
    // Only channel locks get deferred work. Others may be freed as soon as they are released.
    const bool takes_work = lock_policy.defers_work && lock->class == LOCK_CLASS_channel;
    do {
        thread->locks_held--;
        if (lock_policy.one_lock && thread_holds_a_lock(thread))
            return;
        lock_policy.kind->release(mutex);
    } while (takes_work && has_deferred_work(lock) && try_by_policy(lock));
    after_release(thread);
}

void lock_release_special(struct lock *lock)
{
    struct thread *thread = thread_current;
    if (unlikely(lock_policy.is_unusual)) {
        release_by_policy(lock);
    } else if (unlikely(!load_relaxed(&lock->holder))) { // acquired before counting was turned on
        futex_lock_release(lock);
    } else {
        thread->locks_held--;
        store_relaxed(&lock->holder, 0);
        futex_lock_release(lock);
        after_release(thread);
    }
}

void lock_defer_work(struct lock *lock, struct lock_work *work, void (*run)(struct lock_work *))
{
    assert(lock_policy.defers_work && lock->class == LOCK_CLASS_channel);
    work->run = run;
    work->next = load_relaxed(&lock->deferred_work);
    while (!atomic_compare_exchange_weak(&lock->deferred_work, &work->next, work))
        continue;
    if (try_by_policy(lock))
        release_by_policy(lock);
}

void lock_acquire_always(struct lock *lock)
{
    if (!futex_lock_try(lock))
        wait_for(lock, &futex_kind);
    after_acquire(thread_self(), lock);
}

bool lock_try_always(struct lock *lock)
{
    if (!futex_lock_try(lock))
        return false;
    after_acquire(thread_self(), lock);
    return true;
}

void lock_release_always(struct lock *lock)
{
    struct thread *thread = thread_self();
    thread->locks_held--;
    futex_lock_release(lock);
    after_release(thread);
}

void call_lock_acquire(struct thread *thread)
{
    if (!lock_policy.around_calls || thread->holds_call_lock)
        return;
    if (!lock_policy.kind->try(&global_lock))
        wait_for(&global_lock, lock_policy.kind);
    note_holder(thread, &global_lock);
    thread->holds_call_lock = true;
    thread->work_after_call = true;
}

void call_lock_release(struct thread *thread)
{
    assert(thread->holds_call_lock);
    thread->holds_call_lock = false;
    lock_policy.kind->release(&global_lock);
    after_release(thread);
}
