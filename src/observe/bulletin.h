// Finding a deadlock in a job on several nodes: what they say to each other, in asides.
//
// Once a node has ranks that have long been blocked, the lowest of them posts their notices to rank
// 0. That keeps copies of all, and makes the proof from those, whatever its program is doing.
#pragma once

#include "boot/boot.h"
#include "observe/proof.h"
#include "transport/transport.h"

enum { JUDGE = 0, MOST_RANGES = 8 };

enum aside_kind { ASIDE_BULLETIN, ASIDE_SUMMONS, ASIDE_VERDICT, ASIDE_PICTURE };

// A copy of a rank's notice. Rescuers that do not fit are rounded up, which can only delay a proof.
struct sighting {
    uint64_t spell, checks;
    int32_t rank, range_count;
    struct rank_range {
        int32_t first, last, stride;
    } rescuers[MOST_RANGES];
};

enum { SIGHTINGS_IN_BULLETIN = (LARGEST_OUT_OF_BAND - 16) / sizeof(struct sighting) };

// From a node to the judge.
struct bulletin {
    uint32_t kind, count;
    uint64_t round; // the newest summons that had been heard before the notices were read
    struct sighting sightings[SIGHTINGS_IN_BULLETIN];
};

static inline size_t bulletin_size(const struct bulletin *bulletin)
{
    return offsetof(struct bulletin, sightings) + bulletin->count * sizeof(struct sighting);
}

// From the judge, which has a suspicion: send a bulletin now, and after each further check.
struct summons {
    uint32_t kind, unused;
    uint64_t round;
};

// From the judge, to the lowest deadlocked rank of a node.
struct verdict {
    uint32_t kind;
    int32_t speaker;                                         // the rank that is to tell the user
    int32_t pictures;                                        // how many other nodes send it theirs
    uint64_t stuck[(LARGEST_OUT_OF_BAND - 16) / sizeof(uint64_t)]; // the first 120,000 ranks are named
};

static inline size_t verdict_words(void)
{
    return min64((int64_t)rank_set_words(boot.size), length_of(((struct verdict *)0)->stuck));
}

static inline size_t verdict_size(void)
{
    return offsetof(struct verdict, stuck) + verdict_words() * sizeof(uint64_t);
}

// To the speaker: part of what `lucid part queues` wrote.
struct picture_piece {
    uint32_t kind, size;
    uint64_t offset, whole_size;
    char bytes[LARGEST_OUT_OF_BAND - 24];
};

// All of these run with the network locked.

// judge.c
bool judge_hear_bulletin(int from, const struct bulletin *bulletin, size_t size);

// picture.c
bool picture_hear_verdict(const struct verdict *verdict, size_t size);
bool picture_hear_piece(int from, const struct picture_piece *piece, size_t size);
// True once, after a verdict has come.
bool picture_is_due(void);
