// The kinds of mutex that a lock can use: a futex, a fair queue, pthread's and the program's own.
#include "base/lock.h"

#include "os/os.h"

#include <pthread.h>
#include <sched.h>

// Spin first, since locks are held for far less time than it takes to sleep and wake.
enum { SPINS_BEFORE_SLEEP = 100 };

static void futex_lock_acquire(struct lock *lock)
{
    for (int spin = 0; spin < SPINS_BEFORE_SLEEP; spin++) {
        if (load_relaxed(&lock->state) == LOCK_FREE && futex_lock_try(lock))
            return;
        cpu_relax();
    }
    // Acquires what futex_lock_release published.
    while (atomic_exchange_explicit(&lock->state, LOCK_CONTENDED, memory_order_acquire))
        futex_wait(&lock->state, LOCK_CONTENDED, FUTEX_FOREVER);
}

void lock_wake(struct lock *lock)
{
    futex_wake(&lock->state, 1);
}

const struct lock_kind futex_kind = {futex_lock_try, futex_lock_acquire, futex_lock_release};

// The fair mutex is Mellor-Crummey and Scott's queue lock. A waiter's node is on its stack. Once it
// has the mutex, the node `holder` replaces that one. All its atomics are sequentially consistent.
enum { WAITER_SPINNING, WAITER_SLEEPING, WAITER_GRANTED };

struct node {
    struct node *_Atomic next;
    _Atomic uint32_t state;
};

struct queue {
    struct node *_Atomic last; // NULL while the lock is free
    struct node holder;
};

_Static_assert(sizeof(struct queue) <= LOCK_ROOM && sizeof(pthread_mutex_t) <= LOCK_ROOM,
               "a lock has room for each kind");

static bool replace_last(struct queue *queue, struct node *expected, struct node *node)
{
    return atomic_compare_exchange_strong(&queue->last, &expected, node);
}

// Another thread has queued behind this node, and is about to link itself to it.
static struct node *await_next(struct node *node)
{
    while (!atomic_load(&node->next))
        sched_yield();
    return atomic_load(&node->next);
}

static void await_grant(struct node *node)
{
    for (int spin = 0; spin < SPINS_BEFORE_SLEEP && atomic_load(&node->state) != WAITER_GRANTED;
         spin++)
        cpu_relax();
    uint32_t spinning = WAITER_SPINNING;
    atomic_compare_exchange_strong(&node->state, &spinning, WAITER_SLEEPING);
    while (atomic_load(&node->state) != WAITER_GRANTED)
        futex_wait(&node->state, WAITER_SLEEPING, FUTEX_FOREVER);
}

static bool fair_try(struct lock *lock)
{
    struct queue *queue = (struct queue *)lock->room;
    return replace_last(queue, NULL, &queue->holder);
}

static void fair_acquire(struct lock *lock)
{
    struct queue *queue = (struct queue *)lock->room;
    struct node mine = {NULL, WAITER_SPINNING};
    struct node *before = atomic_exchange(&queue->last, &mine);
    if (before) {
        atomic_store(&before->next, &mine);
        await_grant(&mine);
    }
    atomic_store(&queue->holder.next, NULL);
    if (!replace_last(queue, &mine, &queue->holder))
        atomic_store(&queue->holder.next, await_next(&mine));
}

static void fair_release(struct lock *lock)
{
    struct queue *queue = (struct queue *)lock->room;
    if (replace_last(queue, &queue->holder, NULL))
        return;
    struct node *next = await_next(&queue->holder);
    // The waiter may return before the wake-up, which then at worst wakes some futex spuriously.
    if (atomic_exchange(&next->state, WAITER_GRANTED) == WAITER_SLEEPING)
        futex_wake(&next->state, 1);
}

const struct lock_kind fair_kind = {fair_try, fair_acquire, fair_release};

static bool posix_try(struct lock *lock)
{
    return pthread_mutex_trylock((pthread_mutex_t *)lock->room) == 0;
}

static void posix_acquire(struct lock *lock)
{
    pthread_mutex_lock((pthread_mutex_t *)lock->room);
}

static void posix_release(struct lock *lock)
{
    pthread_mutex_unlock((pthread_mutex_t *)lock->room);
}

const struct lock_kind pthread_kind = {posix_try, posix_acquire, posix_release};

struct program_mutex program_mutex;

// For the program's mutex, lock->state tracks the one call of `init`.
enum { ROOM_FRESH, ROOM_BEING_PREPARED, ROOM_READY };

static void prepare_room(struct lock *lock)
{
    static const char *const class_names[] = {
#define LOCK(name, description) #name,
#include "common/locks.def"
#undef LOCK
    };
    uint32_t fresh = ROOM_FRESH;
    if (atomic_compare_exchange_strong(&lock->state, &fresh, ROOM_BEING_PREPARED)) {
        if (program_mutex.init)
            program_mutex.init(lock->room, class_names[lock->class]);
        store_release(&lock->state, ROOM_READY); // pairs with the acquire in room_of
    }
    sched_yield();
}

static void *room_of(struct lock *lock)
{
    while (unlikely(load_acquire(&lock->state) != ROOM_READY))
        prepare_room(lock);
    return lock->room;
}

static bool program_try(struct lock *lock)
{
    return program_mutex.try(room_of(lock));
}

static void program_acquire(struct lock *lock)
{
    program_mutex.acquire(room_of(lock));
}

static void program_release(struct lock *lock)
{
    program_mutex.release(lock->room);
}

const struct lock_kind program_kind = {program_try, program_acquire, program_release};
