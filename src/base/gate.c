// Closes and opens the gate; see gate.h.
#include "base/gate.h"

#include "common/clock.h"
#include "os/os.h"

#include <limits.h>
#include <pthread.h>

enum { SPINS_BEFORE_SLEEP = 256 };

_Atomic bool gate_is_closed;
static _Atomic uint32_t has_waiters;

// A sleep has a limit, so a waiter that comes just as the gate opens needs no further handshake.
void gate_wait(void)
{
    for (int spins = 0; load_acquire(&gate_is_closed); spins++) {
        atomic_store(&has_waiters, true);
        if (spins < SPINS_BEFORE_SLEEP)
            cpu_relax();
        else if (atomic_load(&gate_is_closed))
            futex_wait(&has_waiters, true, MILLISECOND);
    }
}

// A thread that leaves a call raises `depth` before it clears `call`, so `call` is read first.
bool program_is_inside(void)
{
    thread_for_each (thread)
        if (thread != thread_current &&
            (load_acquire(&thread->call) || load_acquire(&thread->depth) ||
             load_acquire(&thread->is_in_shortcut)))
            return true;
    return false;
}

// A child that the program forks has no progress thread.
static void open_in_child(void)
{
    store_relaxed(&gate_is_closed, false);
}

bool gate_close(void)
{
    static bool watches_forks;
    if (!watches_forks && !(watches_forks = pthread_atfork(NULL, NULL, open_in_child) == 0))
        return false;
    store_relaxed(&has_waiters, false);
    atomic_store(&gate_is_closed, true);
    if (fence_all_threads() && !program_is_inside())
        return true;
    gate_open();
    return false;
}

bool gate_has_waiters(void)
{
    return load_relaxed(&has_waiters);
}

void gate_open(void)
{
    atomic_store(&gate_is_closed, false);
    if (atomic_exchange(&has_waiters, false))
        futex_wake(&has_waiters, INT_MAX);
}
