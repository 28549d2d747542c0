// The algorithm that detects a deadlock from the ranks' statuses, with no false positives.
//
// The candidates are a set of blocked ranks whose wait-for sets all lie inside the set. None of
// them starts anything new, but messages may still be in flight. Each must therefore poll for
// messages again without its generation changing. After that, nothing can ever unblock one of them.
// A rank that is stopped or too slow makes no such poll, and is dropped from the candidates.
#include "observe/deadlock.h"

#include "base/fatal.h"
#include "common/clock.h"

#include <stdlib.h>

// A poll counts once each sleeping thread has polled. The first may have begun before counting did,
// and so may one thread's share of the second.
enum { POLLS_NEEDED = 3 };

static struct candidates {
    uint64_t *ranks; // NULL if there are no candidates
    uint64_t *generations;
    int64_t since;
} candidates;

static bool has_ended(int rank)
{
    return candidates.generations[rank] == GENERATION_ENDED;
}

// Drops ranks whose generation changed or that wait for a non-candidate. False if none is left.
static bool narrow_down(const struct status_source *source)
{
    for (;;) {
        bool dropped = false, any_left = false;
        for_each_rank_in (rank, candidates.ranks) {
            if (has_ended(rank))
                continue;
            // Reading the generation second shows that the wait-for set belongs to it.
            if (source->waits_outside(rank, candidates.ranks) ||
                source->generation(rank) != candidates.generations[rank]) {
                rank_set_remove(candidates.ranks, rank);
                dropped = true;
            } else {
                any_left = true;
            }
        }
        if (!dropped)
            return any_left;
    }
}

static void drop_candidates(void)
{
    free(candidates.ranks);
    free(candidates.generations);
    candidates = (struct candidates){0};
}

static void choose_candidates(const struct status_source *source)
{
    assert(!candidates.ranks);
    candidates.ranks = allocate_or_die(rank_set_words(boot.size) * sizeof *candidates.ranks);
    candidates.generations = allocate_or_die(boot.size * sizeof *candidates.generations);
    candidates.since = clock_now();
    for (int rank = 0; rank < boot.size; rank++) {
        candidates.generations[rank] = source->generation(rank);
        if (candidates.generations[rank] & 1)
            rank_set_add(candidates.ranks, rank);
    }
    // Counting starts only now, when all candidates are known to have sent their last message.
    if (narrow_down(source))
        source->begin_counting(candidates.ranks);
    else
        drop_candidates();
}

// Returns false if some candidates have yet to poll, and the timeout has not passed.
static bool drop_slow_ranks(const struct status_source *source)
{
    const bool is_late = clock_now() - candidates.since > source->timeout;
    for_each_rank_in (rank, candidates.ranks) {
        if (has_ended(rank) || source->polls(rank) >= POLLS_NEEDED)
            continue;
        if (!is_late)
            return false;
        rank_set_remove(candidates.ranks, rank);
    }
    return true;
}

static uint64_t *conclude(void)
{
    uint64_t *stuck = candidates.ranks;
    for_each_rank_in (rank, stuck)
        if (has_ended(rank))
            rank_set_remove(stuck, rank);
    candidates.ranks = NULL;
    return stuck;
}

uint64_t *detector_step(const struct status_source *source)
{
    if (candidates.ranks && !narrow_down(source))
        drop_candidates();
    if (!candidates.ranks) {
        choose_candidates(source);
        return NULL;
    }
    if (!drop_slow_ranks(source))
        return NULL;
    uint64_t *stuck = narrow_down(source) ? conclude() : NULL;
    drop_candidates();
    return stuck;
}

bool detector_has_candidates(void)
{
    return candidates.ranks;
}
