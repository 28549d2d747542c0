// A board: memory that a communicator's ranks share, for its blocking collectives.
//
// They use it in rounds. Each rank posts its data, all meet, and then each may read any rank's data
// until it comes to the next meeting. Rounds take turns at two sets of slots, so a rank never
// overwrites what a slower one still reads.
#pragma once

#include "coll/blocks.h"
#include "core/request.h"
#include "type/op.h"

enum { SLOT_BYTES = 48 };

// Processors fetch lines in pairs, so two ranks never write to one pair.
struct slot {
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t round; // the last one for which it is ready
    int64_t bytes;
    char data[SLOT_BYTES]; // any more goes to the rank's stage
};

// Each rank's own view of it.
struct board {
    struct comm *comm;
    uint64_t round;
    int64_t stage_bytes;
    bool is_crowded; // in the view of rank 0, so that all choose alike
    struct slot *slots;
    struct junction *junctions;
    char *stages;
    struct shm_block block;
    size_t block_bytes;
};

struct board *board_earn(struct comm *comm, int64_t bytes, bool insist);

// The board, if this call can use one. Most communicators are short-lived, so one is made only
// after some use, unless the user insists. It is collective: all ranks get the same answer.
static inline struct board *board_for(struct comm *comm, struct request_form form, int64_t bytes,
                                      bool insist)
{
    if (form.request)
        return NULL;
    return likely(comm->board) ? comm->board : board_earn(comm, bytes, insist);
}

static inline int64_t board_place(const struct board *board, int rank)
{
    return 2 * (int64_t)rank + (int64_t)(board->round & 1);
}

static inline struct slot *board_slot(const struct board *board, int rank)
{
    return &board->slots[board_place(board, rank)];
}

// Where a rank has its data in this round, given how many bytes it posts.
static inline char *board_data(const struct board *board, int rank, int64_t bytes)
{
    if (bytes <= SLOT_BYTES)
        return board_slot(board, rank)->data;
    return board->stages + board_place(board, rank) * board->stage_bytes;
}

// Begins a round, and returns where our data goes. `bytes` may exceed a stage, to tell the others
// how much is left for this round and later ones.
static inline char *board_open(struct board *board, int64_t bytes)
{
    board->round++;
    board_slot(board, board->comm->rank)->bytes = bytes;
    return board_data(board, board->comm->rank, bytes);
}

// Two ways to meet. In the flat one each rank watches every other's slot, which is quickest for
// few.
void board_meet_flat(struct board *board);

// In the other, the last to arrive at each junction of a tree goes on to the next, so a rank
// touches few lines and nobody needs a particular rank to be running. If given, `join` is called
// for each branching of order.h, from the bottom up, with the last rank of either branch.
struct joining {
    void (*join)(const struct joining *joining, int left, int right);
};

void board_meet_in_tree(struct board *board, const struct joining *joining);

void board_meet(struct board *board);
