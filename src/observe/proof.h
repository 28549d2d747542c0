// The proof of a deadlock, and where it gets its facts.
#pragma once

#include "observe/observe.h"

// What is known of each rank's notice.
struct witness {
    uint64_t (*spell)(int rank);
    // Whether a rank outside the set could end that spell.
    bool (*could_be_rescued)(int rank, const uint64_t *set);
    // From now on, the checks of these ranks are counted.
    void (*begin_counting)(const uint64_t *set);
    // No more than it has made since then.
    uint64_t (*checks)(int rank);
    // Time enough for those checks. After it the proof goes on without the ranks that lag.
    int64_t patience;
};

// Takes the proof one step further; one thread at a time may. Returns NULL, or the set of ranks
// that can never go on, which the caller frees.
uint64_t *proof_advance(const struct witness *witness);
bool proof_is_under_way(void);

// The bitmap in the notice of a rank that is near; NULL if it cannot be mapped.
const _Atomic uint64_t *rescuers_in_notice(int rank);

static inline struct notice *notice_of(int rank)
{
    return &mailbox_of(rank)->notice;
}

static inline bool is_blocked(uint64_t spell)
{
    return spell & 1 && spell != SPELL_FOR_EVER;
}

#define for_each_rank_in(rank, set)              \
    for (int rank = 0; rank < boot.size; rank++) \
        if (rank_set_has(set, rank))
