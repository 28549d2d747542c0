// The one thread that makes progress while the program computes.
#include "core/progress_thread.h"

#include "base/futex.h"
#include "boot/helper.h"
#include "common/clock.h"
#include "core/observer.h"
#include "object/error.h"
#include "transport/shm/mailbox.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#define FIRST_NAP (250 * MICROSECOND)
#define LONGEST_NAP (4 * MILLISECOND)

static struct lock attendant_lock = LOCK_INIT(window);
static int employers;
static pthread_t attendant;
// A thread works until this changes, so one may still be leaving while the next starts.
static _Atomic uint32_t shift;

static bool shift_is_over(void *own_shift)
{
    return atomic_load(&shift) != (uintptr_t)own_shift;
}

static bool another_thread_waits(void)
{
    thread_for_each (thread)
        if (thread != thread_current && load_relaxed(&thread->waiting))
            return true;
    return false;
}

static bool is_relieved(void *own_shift)
{
    return shift_is_over(own_shift) || another_thread_waits();
}

// A thread that waits does this work too. To sleep beside it would be to wake for each message.
static void *attend(void *own_shift)
{
    pthread_setname_np(pthread_self(), "lucid-windows");
    while (!shift_is_over(own_shift)) {
        wait_until(&(struct wait){.is_over = is_relieved,
                                  .argument = own_shift,
                                  .peer = MPI_ANY_SOURCE,
                                  .tag = MPI_ANY_TAG});
        const struct thread *self = thread_self();
        atomic_store(&observer.on_standby, self);
        for (int64_t nap = FIRST_NAP; another_thread_waits() && !shift_is_over(own_shift);
             nap = min64(2 * nap, LONGEST_NAP))
            futex_wait(&shift, (uintptr_t)own_shift, nap);
        atomic_compare_exchange_strong(&observer.on_standby, &self, NULL);
    }
    return NULL;
}

int progress_thread_retain(enum progress_duty duty)
{
    core_start(true);
    lock_acquire(&attendant_lock);
    void *const own_shift = (void *)(uintptr_t)atomic_load(&shift);
    const int error = employers || helper_start(&attendant, attend, own_shift) ? 0 : errno;
    employers += !error;
    lock_release(&attendant_lock);
    if (error)
        return error_set(MPI_ERR_OTHER,
                         "cannot start the thread that serves other ranks: %s; see ulimit -u",
                         strerror(error));
    return MPI_SUCCESS;
}

void progress_thread_release(enum progress_duty duty)
{
    lock_acquire(&attendant_lock);
    const bool was_last = --employers == 0;
    const pthread_t leaving = attendant;
    if (was_last)
        atomic_fetch_add(&shift, 1);
    lock_release(&attendant_lock);
    if (was_last) {
        WITHOUT_CALL_LOCK();
        shm_wake(own_process);
        futex_wake(&shift, INT_MAX);
        pthread_join(leaving, NULL);
    }
}
