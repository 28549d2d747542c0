// Runs the deadlock detector for a job on one node, and reports a deadlock in any job.
#include "observe/deadlock.h"
#include "base/fatal.h"
#include "common/clock.h"
#include "observe/parts.h"

#include <stdlib.h>

static uint64_t *polls_before;

const _Atomic uint64_t *wait_for_set_of(int rank)
{
    const struct shm_block block = {boot.job_id, atomic_load(&status_of(rank)->wait_for)};
    return shm_map(block, rank_set_words(boot.size) * sizeof(uint64_t));
}

static bool waits_outside(int rank, const uint64_t *set)
{
    const _Atomic uint64_t *wait_for = wait_for_set_of(rank);
    for (size_t i = 0; i < rank_set_words(boot.size); i++)
        if (!wait_for || atomic_load(&wait_for[i]) & ~set[i])
            return true;
    return false;
}

static void begin_counting(const uint64_t *set)
{
    if (!polls_before)
        polls_before = allocate_or_die(boot.size * sizeof *polls_before);
    for_each_rank_in (rank, set)
        polls_before[rank] = atomic_load(&status_of(rank)->polls);
}

static uint64_t polls(int rank)
{
    return atomic_load(&status_of(rank)->polls) - polls_before[rank];
}

bool is_lowest_blocked_local_rank(void)
{
    for (int rank = boot.rank - 1; rank >= 0; rank--)
        if (process_is_local(rank) && is_blocked(generation_of(rank)))
            return false;
    return true;
}

// Only the lowest blocked rank starts a detection, and only one rank ever reports.
static bool detect_on_one_node(void)
{
    static const struct status_source shared_statuses = {generation_of, waits_outside,
                                                         begin_counting, polls, 2 * SECOND};
    if (!detector_has_candidates() &&
        (!is_lowest_blocked_local_rank() || atomic_load(&status_of(0)->is_reported)))
        return false;
    uint64_t *stuck = detector_step(&shared_statuses);
    const bool is_ours = stuck && !atomic_exchange(&status_of(0)->is_reported, true);
    if (is_ours)
        for_each_rank_in (rank, stuck)
            atomic_store(&status_of(rank)->is_deadlocked, true);
    free(stuck);
    return is_ours;
}

bool deadlock_detect(const struct wait *wait)
{
    return boot_is_spread() ? deadlock_send_updates(wait) : detect_on_one_node();
}

void deadlock_report(void)
{
    int parts = -1;
    if (boot_is_spread() && !deadlock_exchange_parts(&parts))
        return;
    const bool is_explained = lucid_run("explain", parts);
    if (setting(deadlock) == DEADLOCK_ABORT)
        fatal(EXIT_FAILURE, "ending the job, which is in a deadlock (LUCID_DEADLOCK=warn would "
                            "leave it for a debugger)");
    if (!is_explained)
        warn_user("the job is in a deadlock");
}
