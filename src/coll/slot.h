// A board's slots. In each round a rank fills its own, all meet, and then each may read any slot
// until it comes to the next meeting. Rounds take turns at two sets of slots, so a rank never
// overwrites what a slower one still reads.
#pragma once

#include "coll/board.h"

static inline int64_t slot_place(const struct board *board, int rank)
{
    return 2 * (int64_t)rank + (board->slot_round & 1);
}

static inline struct head *slot_of(const struct board *board, int rank)
{
    return &board->slots[slot_place(board, rank)];
}

static inline char *slot_data(const struct board *board, int rank, int64_t bytes)
{
    if (bytes <= HEAD_BYTES)
        return slot_of(board, rank)->data;
    return board->stages + slot_place(board, rank) * board->stage_bytes;
}

// Begins a round, and returns where our data goes.
static inline char *slot_open(struct board *board, int64_t bytes)
{
    board->slot_round++;
    slot_of(board, board->rank)->bytes = bytes;
    return slot_data(board, board->rank, bytes);
}

struct joining {
    void (*join)(const struct joining *joining, int left, int right);
};

// The last to arrive at each junction of a tree goes on to the next, so a rank touches few lines
// and nobody needs a particular rank to be running. If given, `join` is called for each branching
// of order.h, from the bottom up, with the last rank of either branch.
void slots_meet(struct board *board, const struct joining *joining);
