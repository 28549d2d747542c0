// The one function that waits. It spins while an answer is likely soon, yields in case the thread
// that it waits for needs this processor, and then sleeps.
#include "base/fatal.h"
#include "boot/boot.h"
#include "common/clock.h"
#include "core/observer.h"
#include "core/poll.h"
#include "core/progress.h"
#include "core/wait_meter.h"
#include "core/yield.h"

enum {
    SPINS_BETWEEN_YIELDS = 128,
    // A poll of the network may be a system call, which would slow down what comes from nearby.
    SPINS_BEFORE_NETWORK = 16,
    NETWORK_POLLS_BETWEEN_YIELDS = 16,
    IDLE_TESTS_BETWEEN_SWEEPS = 16,
    IDLE_TESTS_BETWEEN_YIELDS = 512,
};

#define CONGESTION_WARNING (5 * SECOND)

_Atomic bool machine_is_crowded;
struct observer observer;

static struct channel *channel_of(const struct comm *comm)
{
    return comm ? comm->contexts[TRAFFIC_USER]->channel : NULL;
}

static always_inline bool poll_once(struct thread *thread, struct channel *own)
{
    if (unlikely(++thread->polls % POLLS_BETWEEN_VISITS == 0))
        return poll_neglected_channels(own);
    if (unlikely(!own))
        return poll_all_channels();
    if (unlikely(!load_relaxed(&own->attended)))
        store_relaxed(&own->attended, true);
    return poll_channel(own);
}

// Programs test in their inner loops. Where one poll has seen everything, the rest can wait.
static bool one_poll_is_enough(const struct thread *thread, const struct channel *own)
{
    return thread->polls % IDLE_TESTS_BETWEEN_SWEEPS && !network_is_used() &&
           (!own || load_relaxed(&own_mailbox->channels) == UINT64_C(1) << own->index);
}

static never_inline bool poll_further(struct thread *thread, struct channel *own)
{
    if (poll_neglected_channels(own))
        return true;
    if (machine_is_crowded || thread->polls % IDLE_TESTS_BETWEEN_YIELDS == 0) {
        WITHOUT_CALL_LOCK();
        const int64_t now = clock_now();
        if (machine_is_crowded || !yield_is_costly(now))
            yield_processor(now);
    }
    return false;
}

bool progress_poll(const struct comm *comm)
{
    if (unlikely(!own_mailbox))
        return false;
    struct thread *thread = thread_self();
    struct channel *own = channel_of(comm);
    return poll_once(thread, own) ||
           (!one_poll_is_enough(thread, own) && poll_further(thread, own));
}

// A program that counts on more buffering than there is would otherwise just hang.
static void explain_congestion(void)
{
    static atomic_flag explained = ATOMIC_FLAG_INIT;
    if (load_relaxed(&own_mailbox->congested) && !atomic_flag_test_and_set(&explained))
        warn_user("over %lld bytes of messages have no receive yet, so their senders now wait; if "
                  "the job hangs, post receives sooner or raise LUCID_UNEXPECTED_LIMIT",
                  (long long)setting(unexpected_limit));
}

// Returns true if the wait is over, and false if there may be something to do.
static bool sleep_until_news(struct wait *wait, struct wait_meter *meter)
{
    int64_t slept = 0;
    for (int64_t nap = FIRST_NAP;; nap = min64(2 * nap, LONGEST_NAP)) {
        const uint32_t ticket = mailbox_announce_sleep();
        poll_network(); // Whatever it brings is then in an inbox, or has woken us.
        if (poll_thoroughly())
            return false;
        if (wait->is_over(wait->argument))
            return true;
        if (network_is_used())
            network_stop_polling();
        if (slept > DOZE_AFTER)
            observer.dozing(wait, ticket);
        meter_fall_asleep(meter, wait);
        const bool was_woken = mailbox_sleep(ticket, nap);
        meter_lap(meter, COUNTER_sleep_time);
        if (was_woken)
            return false;
        slept += nap;
        if (slept > CONGESTION_WARNING)
            explain_congestion();
    }
}

// What to do after spinning in vain. `since` is when the first spin ended. Returns as above.
static never_inline bool step_aside(struct wait *wait, struct channel *own, int64_t *since,
                                    struct wait_meter *meter)
{
    if (poll_neglected_channels(own)) {
        *since = 0;
        return false;
    }
    const int64_t now = clock_now();
    if (!wait->since)
        wait->since = now;
    if (!*since)
        *since = now;
    if (yield_while_idle(now, *since))
        return false;
    *since = 0;
    const bool is_over = sleep_until_news(wait, meter);
    meter_wake(meter, wait);
    observer.roused();
    return is_over;
}

// Returns how far the count of spins has come.
static never_inline int spin_on_network(int spins)
{
    const int first = boot.neighbours > 1 && !boot.isolates_ranks ? SPINS_BEFORE_NETWORK : 0;
    if (spins < first)
        return spins;
    // What has come may be for a window's desk, and another round of polls would double its wait.
    if (network_poll() || poll_unattended_channels())
        return first;
    return spins < first + NETWORK_POLLS_BETWEEN_YIELDS ? spins : SPINS_BETWEEN_YIELDS;
}

// A request fails by itself, which ends a wait for it.
static int wait_failure(const struct wait *wait)
{
    return any_process_is_lost() && wait->comm && wait->kind != WAIT_REQUEST
               ? error_if_lost(wait->comm, wait->peer)
               : MPI_SUCCESS;
}

int wait_until(struct wait *wait)
{
    struct thread *thread = thread_self();
    struct wait *outer = load_relaxed(&thread->waiting);
    store_release(&thread->waiting, wait); // for whoever looks at a stuck thread
    struct channel *own = channel_of(wait->comm);
    const int patience = machine_is_crowded ? 1 : SPINS_BETWEEN_YIELDS;
    int64_t idle_since = 0;
    int error = MPI_SUCCESS;
    struct wait_meter meter = {0};
    WITHOUT_CALL_LOCK();
    for (int spins = 0; !wait->is_over(wait->argument);) {
        if (poll_once(thread, own)) {
            spins = 0;
            idle_since = 0;
            meter_pause(&meter);
            continue;
        }
        meter_run(&meter, wait);
        if (network_is_used() && patience > 1)
            spins = spin_on_network(spins);
        if (++spins < patience) {
            meter_relax(&meter);
        } else if ((error = wait_failure(wait)) || step_aside(wait, own, &idle_since, &meter)) {
            break;
        } else {
            spins = 0;
            meter_lap(&meter, COUNTER_spin_wait_time);
        }
    }
    meter_stop(&meter, wait);
    store_relaxed(&thread->waiting, outer);
    return error;
}
