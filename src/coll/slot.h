// The slots of a shared area. In each round a rank fills its own slot and enters a barrier, and may
// then read any slot until it enters the next barrier. Rounds alternate between two sets of slots,
// so a rank never overwrites what a slower one still reads. Private to this folder.
#pragma once

#include "coll/shared_area.h"

static inline int64_t slot_place(const struct shared_area *area, int rank)
{
    return 2 * (int64_t)rank + (area->slot_round & 1);
}

static inline struct post_header *slot_of(const struct shared_area *area, int rank)
{
    return &area->slots[slot_place(area, rank)];
}

static inline char *slot_data(const struct shared_area *area, int rank, int64_t bytes)
{
    if (bytes <= INLINE_BYTES)
        return slot_of(area, rank)->data;
    return area->stages + slot_place(area, rank) * area->stage_bytes;
}

// Begins a round, and returns the address at which this rank writes its data.
static inline char *slot_open(struct shared_area *area, int64_t bytes)
{
    area->slot_round++;
    slot_of(area, area->rank)->bytes = bytes;
    return slot_data(area, area->rank, bytes);
}

struct joining {
    void (*join)(const struct joining *joining, int left, int right);
};

// A barrier through a tree of counters. The last rank to arrive at a node goes on to its parent, so
// a rank touches few cache lines, and progress never depends on one particular rank being
// scheduled. `joining` may be NULL. Otherwise `join` is called for each branching of order.h, from
// the bottom up, with the last rank of the left branch and of the right one.
int slots_barrier(struct shared_area *area, const struct joining *joining);
