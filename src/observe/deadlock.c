// The proof of a deadlock, from the notices of the ranks.
//
// Take a set of ranks that are all blocked, and whose rescuers are all in the set. From then on
// none of them starts anything, but messages may still be on their way. So each must go on to poll
// everything again, in the same spell. Then nothing is left that could ever move one of them.
// A rank that is stopped, or too slow, makes no such check and so drops out of the proof.
#include "base/clock.h"
#include "base/fatal.h"
#include "boot/boot.h"
#include "observe/observe.h"
#include "tool/settings.h"

#include <stdlib.h>
#include <string.h>

// The first may have begun before we looked, and so may one thread's part of the second.
enum { CHECKS_NEEDED = 3 };

// Time enough for those checks. After it we go on without the ranks that have not made them.
#define PATIENCE (2 * SECOND)

static struct suspicion {
    uint64_t *ranks; // NULL if there is no suspicion
    struct sighting {
        uint64_t spell, checks;
    } * sightings;
    int64_t since;
} suspicion;

#define for_each_suspect(rank)                   \
    for (int rank = 0; rank < boot.size; rank++) \
        if (rank_set_has(suspicion.ranks, rank))

static struct notice *notice_of(int rank)
{
    return &mailbox_of(rank)->notice;
}

static bool has_ended(int rank)
{
    return suspicion.sightings[rank].spell == SPELL_FOR_EVER;
}

static bool could_be_rescued(int rank)
{
    const size_t words = rank_set_words(boot.size);
    const struct shm_block block = {boot.job_id, atomic_load(&notice_of(rank)->rescuers)};
    _Atomic uint64_t *rescuers = shm_map(block, words * sizeof *rescuers);
    for (size_t i = 0; i < words; i++)
        if (!rescuers || atomic_load(&rescuers[i]) & ~suspicion.ranks[i])
            return true;
    return false;
}

// Drops all who have moved, and all who wait for one that is dropped. Returns whether any are left.
static bool narrow_down(void)
{
    for (;;) {
        bool dropped = false, any_left = false;
        for_each_suspect (rank) {
            if (has_ended(rank))
                continue;
            // In this order, so that the bitmap is known to be that of the spell.
            if (could_be_rescued(rank) ||
                atomic_load(&notice_of(rank)->spell) != suspicion.sightings[rank].spell) {
                rank_set_remove(suspicion.ranks, rank);
                dropped = true;
            } else {
                any_left = true;
            }
        }
        if (!dropped)
            return any_left;
    }
}

static void drop_suspicion(void)
{
    free(suspicion.ranks);
    free(suspicion.sightings);
    suspicion = (struct suspicion){0};
}

// One rank looks on behalf of all.
static bool is_lowest_blocked_rank(void)
{
    for (int rank = boot.rank - 1; rank >= 0; rank--) {
        const uint64_t spell = atomic_load(&notice_of(rank)->spell);
        if (spell & 1 && spell != SPELL_FOR_EVER)
            return false;
    }
    return true;
}

static void begin_suspicion(void)
{
    suspicion.ranks = allocate_or_die(rank_set_words(boot.size) * sizeof *suspicion.ranks);
    suspicion.sightings = allocate_or_die(boot.size * sizeof *suspicion.sightings);
    suspicion.since = clock_now();
    for (int rank = 0; rank < boot.size; rank++) {
        suspicion.sightings[rank].spell = atomic_load(&notice_of(rank)->spell);
        if (suspicion.sightings[rank].spell & 1)
            rank_set_add(suspicion.ranks, rank);
    }
    // Only now are all known to have sent their last message.
    for_each_suspect (rank)
        suspicion.sightings[rank].checks = atomic_load(&notice_of(rank)->checks);
}

// Returns false if some have yet to check, and there is still time for them.
static bool drop_laggards(void)
{
    const bool is_late = clock_now() - suspicion.since > PATIENCE;
    for_each_suspect (rank) {
        const uint64_t checks =
            atomic_load(&notice_of(rank)->checks) - suspicion.sightings[rank].checks;
        if (has_ended(rank) || checks >= CHECKS_NEEDED)
            continue;
        if (!is_late)
            return false;
        rank_set_remove(suspicion.ranks, rank);
    }
    return true;
}

bool deadlock_look(void)
{
    if (suspicion.ranks && !narrow_down())
        drop_suspicion();
    if (!suspicion.ranks) {
        if (is_lowest_blocked_rank() && !atomic_load(&notice_of(0)->has_spoken))
            begin_suspicion();
        return false;
    }
    if (!drop_laggards())
        return false;
    const bool is_ours = narrow_down() && !atomic_exchange(&notice_of(0)->has_spoken, true);
    for_each_suspect (rank)
        if (is_ours && !has_ended(rank))
            atomic_store(&notice_of(rank)->is_deadlocked, true);
    drop_suspicion();
    return is_ours;
}

void deadlock_announce(void)
{
    const bool is_explained = observe_run_tool("explain");
    if (setting(deadlock) == DEADLOCK_ABORT)
        fatal(EXIT_FAILURE, "ending the job, which is in a deadlock (LUCID_DEADLOCK=warn would "
                            "leave it for a debugger)");
    if (!is_explained)
        warn_user("the job is in a deadlock");
}
