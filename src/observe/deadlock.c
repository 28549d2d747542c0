// Looks for a deadlock in a job on one node, whose ranks read each other's notices; and tells of
// any.
#include "base/fatal.h"
#include "boot/boot.h"
#include "common/clock.h"
#include "mpit/settings.h"
#include "observe/parts.h"
#include "observe/proof.h"

#include <stdlib.h>

static uint64_t *checks_before;

const _Atomic uint64_t *rescuers_in_notice(int rank)
{
    const struct shm_block block = {boot.job_id, atomic_load(&notice_of(rank)->rescuers)};
    return shm_map(block, rank_set_words(boot.size) * sizeof(uint64_t));
}

static uint64_t spell(int rank)
{
    return atomic_load(&notice_of(rank)->spell);
}

static bool could_be_rescued(int rank, const uint64_t *set)
{
    const _Atomic uint64_t *rescuers = rescuers_in_notice(rank);
    for (size_t i = 0; i < rank_set_words(boot.size); i++)
        if (!rescuers || atomic_load(&rescuers[i]) & ~set[i])
            return true;
    return false;
}

static void begin_counting(const uint64_t *set)
{
    if (!checks_before)
        checks_before = allocate_or_die(boot.size * sizeof *checks_before);
    for_each_rank_in (rank, set)
        checks_before[rank] = atomic_load(&notice_of(rank)->checks);
}

static uint64_t checks(int rank)
{
    return atomic_load(&notice_of(rank)->checks) - checks_before[rank];
}

bool is_lowest_blocked_neighbour(void)
{
    for (int rank = boot.rank - 1; rank >= 0; rank--)
        if (process_is_near(rank) && is_blocked(spell(rank)))
            return false;
    return true;
}

// One rank looks on behalf of all.
static bool look_nearby(void)
{
    static const struct witness notices = {spell, could_be_rescued, begin_counting, checks,
                                           2 * SECOND};
    if (!proof_is_under_way() &&
        (!is_lowest_blocked_neighbour() || atomic_load(&notice_of(0)->has_spoken)))
        return false;
    uint64_t *stuck = proof_advance(&notices);
    const bool is_ours = stuck && !atomic_exchange(&notice_of(0)->has_spoken, true);
    if (is_ours)
        for_each_rank_in (rank, stuck)
            atomic_store(&notice_of(rank)->is_deadlocked, true);
    free(stuck);
    return is_ours;
}

bool deadlock_look(const struct wait *wait)
{
    return boot_is_spread() ? bulletins_post(wait) : look_nearby();
}

void deadlock_announce(void)
{
    int pictures = -1;
    if (boot_is_spread() && !pictures_exchange(&pictures))
        return;
    const bool is_explained = lucid_run("explain", pictures);
    if (setting(deadlock) == DEADLOCK_ABORT)
        fatal(EXIT_FAILURE, "ending the job, which is in a deadlock (LUCID_DEADLOCK=warn would "
                            "leave it for a debugger)");
    if (!is_explained)
        warn_user("the job is in a deadlock");
}
