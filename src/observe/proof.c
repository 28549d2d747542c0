// The proof of a deadlock, from the notices of the ranks.
//
// Take a set of ranks that are all blocked, and whose rescuers are all in the set. From then on
// none of them starts anything, but messages may still be on their way. So each must go on to poll
// everything again, in the same spell. Then nothing is left that could ever move one of them.
// A rank that is stopped, or too slow, makes no such check and so drops out of the proof.
#include "observe/proof.h"

#include "base/fatal.h"
#include "boot/boot.h"
#include "common/clock.h"

#include <stdlib.h>

// The first may have begun before we looked, and so may one thread's part of the second.
enum { CHECKS_NEEDED = 3 };

static struct suspicion {
    uint64_t *ranks; // NULL if there is no suspicion
    uint64_t *spells;
    int64_t since;
} suspicion;

static bool has_ended(int rank)
{
    return suspicion.spells[rank] == SPELL_FOR_EVER;
}

// Drops all who have moved, and all who wait for one that is dropped. Returns whether any are left.
static bool narrow_down(const struct witness *witness)
{
    for (;;) {
        bool dropped = false, any_left = false;
        for_each_rank_in (rank, suspicion.ranks) {
            if (has_ended(rank))
                continue;
            // In this order, so that the rescuers are known to be those of the spell.
            if (witness->could_be_rescued(rank, suspicion.ranks) ||
                witness->spell(rank) != suspicion.spells[rank]) {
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
    free(suspicion.spells);
    suspicion = (struct suspicion){0};
}

static void begin_suspicion(const struct witness *witness)
{
    suspicion.ranks = allocate_or_die(rank_set_words(boot.size) * sizeof *suspicion.ranks);
    suspicion.spells = allocate_or_die(boot.size * sizeof *suspicion.spells);
    suspicion.since = clock_now();
    for (int rank = 0; rank < boot.size; rank++) {
        suspicion.spells[rank] = witness->spell(rank);
        if (suspicion.spells[rank] & 1)
            rank_set_add(suspicion.ranks, rank);
    }
    // Only now are all known to have sent their last message.
    if (narrow_down(witness))
        witness->begin_counting(suspicion.ranks);
    else
        drop_suspicion();
}

// Returns false if some have yet to check, and there is still time for them.
static bool drop_laggards(const struct witness *witness)
{
    const bool is_late = clock_now() - suspicion.since > witness->patience;
    for_each_rank_in (rank, suspicion.ranks) {
        if (has_ended(rank) || witness->checks(rank) >= CHECKS_NEEDED)
            continue;
        if (!is_late)
            return false;
        rank_set_remove(suspicion.ranks, rank);
    }
    return true;
}

static uint64_t *conclude(void)
{
    uint64_t *stuck = suspicion.ranks;
    for_each_rank_in (rank, stuck)
        if (has_ended(rank))
            rank_set_remove(stuck, rank);
    suspicion.ranks = NULL;
    return stuck;
}

uint64_t *proof_advance(const struct witness *witness)
{
    if (suspicion.ranks && !narrow_down(witness))
        drop_suspicion();
    if (!suspicion.ranks) {
        begin_suspicion(witness);
        return NULL;
    }
    if (!drop_laggards(witness))
        return NULL;
    uint64_t *stuck = narrow_down(witness) ? conclude() : NULL;
    drop_suspicion();
    return stuck;
}

bool proof_is_under_way(void)
{
    return suspicion.ranks;
}
