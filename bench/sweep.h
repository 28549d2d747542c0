// The patterns of a sweep. In each step a rank writes what it will send, communicates, and reads
// what has come, as a program does. A size is that of one message, one access or one block.
#pragma once

#include "bench.h"

#define WORD MPI_UINT64_T
#define WORLD MPI_COMM_WORLD

enum { MOST_RANKS = 256, MOST_MESSAGES = 16 };

// The state of one pattern at one size.
struct point {
    const struct pattern *pattern;
    const char *variant;       // the rest of the name, after the pattern's own
    int count;                 // words in a message
    int blocks_out, blocks_in; // so many times `count` words in each buffer
    uint64_t *out, *in;
    uint64_t seed; // word i of rank r's `out` is seed + r * SEED_STEP + i, when it is checked
};

#define SEED_STEP (UINT64_C(1) << 32)

// Who writes and who reads in a step. The ranks take turns as the root.
enum flow { AMONG_ALL, TO_ROOT, FROM_ROOT, ROOT_TO_OTHERS, TO_HIGHER_RANKS };

// Numbers of blocks that are not constants. SEVERAL is MOST_MESSAGES, or fewer if they are large.
enum { EACH_RANK = -1, SEVERAL = -2 };

struct pattern {
    const char *name;
    enum flow flow;
    int blocks_out, blocks_in;
    void (*step)(const struct point *point, int root);
    // What word i of the last rank's `in` must be after a step, if it was zero before.
    uint64_t (*expected)(const struct point *point, size_t i);
    // Both may be NULL. `begin` may replace the buffers, and returns false if the library lacks the
    // calls.
    bool (*begin)(struct point *point);
    void (*end)(struct point *point);
};

// Each list ends with a pattern that has no name.
extern const struct pattern message_patterns[], collective_patterns[], window_patterns[];

static inline int next_rank(void)
{
    return (rank + 1) % ranks;
}

static inline int previous_rank(void)
{
    return (rank + ranks - 1) % ranks;
}

static inline uint64_t from_previous(const struct point *point, size_t i)
{
    return point->seed + (uint64_t)previous_rank() * SEED_STEP + i;
}

static inline MPI_Aint bytes_of(const struct point *point, int blocks)
{
    return (MPI_Aint)blocks * point->count * (MPI_Aint)sizeof(uint64_t);
}
