// The mutexes that can stand behind a lock: a futex, a fair queue, pthread's and the program's.
#include "base/lock_kinds.h"

#include "base/futex.h"

#include <pthread.h>
#include <sched.h>

// Locks are held for far less time than it takes to sleep and wake.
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

// The fair lock is Mellor-Crummey and Scott's queue. A waiter's place is on its stack; once it has
// the lock, the lock's own place stands in for it. All its atomics are sequentially consistent.
enum { TURN_AWAITED, TURN_SLEPT_FOR, TURN_COME };

struct place {
    struct place *_Atomic next;
    _Atomic uint32_t turn;
};

struct queue {
    struct place *_Atomic last; // NULL while the lock is free
    struct place holder;
};

_Static_assert(sizeof(struct queue) <= LOCK_ROOM && sizeof(pthread_mutex_t) <= LOCK_ROOM,
               "a lock has room for each kind");

static bool replace_last(struct queue *queue, struct place *expected, struct place *place)
{
    return atomic_compare_exchange_strong(&queue->last, &expected, place);
}

// Somebody has queued behind the place, and is about to say so.
static struct place *await_next(struct place *place)
{
    while (!atomic_load(&place->next))
        sched_yield();
    return atomic_load(&place->next);
}

static void await_turn(struct place *place)
{
    for (int spin = 0; spin < SPINS_BEFORE_SLEEP && atomic_load(&place->turn) != TURN_COME; spin++)
        cpu_relax();
    uint32_t awaited = TURN_AWAITED;
    atomic_compare_exchange_strong(&place->turn, &awaited, TURN_SLEPT_FOR);
    while (atomic_load(&place->turn) != TURN_COME)
        futex_wait(&place->turn, TURN_SLEPT_FOR, FUTEX_FOREVER);
}

static bool fair_try(struct lock *lock)
{
    struct queue *queue = (struct queue *)lock->room;
    return replace_last(queue, NULL, &queue->holder);
}

static void fair_acquire(struct lock *lock)
{
    struct queue *queue = (struct queue *)lock->room;
    struct place mine = {NULL, TURN_AWAITED};
    struct place *before = atomic_exchange(&queue->last, &mine);
    if (before) {
        atomic_store(&before->next, &mine);
        await_turn(&mine);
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
    struct place *next = await_next(&queue->holder);
    // The place may be gone by the time of the wake-up, which at worst is then a spurious one.
    if (atomic_exchange(&next->turn, TURN_COME) == TURN_SLEPT_FOR)
        futex_wake(&next->turn, 1);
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

enum { ROOM_FRESH, ROOM_BEING_PREPARED, ROOM_READY };

static void prepare_room(struct lock *lock)
{
    static const char *const class_names[] = {
#define LOCK(name, description) #name,
#include "base/locks.def"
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
