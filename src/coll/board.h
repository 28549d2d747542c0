// A board: memory that a communicator's ranks share, for its blocking collectives. It has cells,
// for what one rank tells one other (cell.h), and slots, for what it tells all (slot.h).
#pragma once

#include "coll/blocks.h"
#include "core/request.h"

enum { HEAD_BYTES = 48 };

// The head of a cell or a slot. Processors fetch lines in pairs, so it has a pair to itself.
struct head {
    _Alignas(2 * CACHE_LINE) _Atomic uint32_t round; // the last one for which it was posted
    bool more;                                       // its writer needs a further round
    int64_t bytes;                                   // in this round and later ones
    char data[HEAD_BYTES];                           // if they are this few
};

struct junction {
    _Alignas(2 * CACHE_LINE) _Atomic int arrived;
    _Atomic int ranks_gone; // from the whole board; only the first junction's is used
};

// Each rank's own view of it.
struct board {
    struct comm *comm;
    int rank, size;
    uint32_t cell_round, slot_round;
    int64_t cell_bytes, stage_bytes; // the room for data in one cell, and behind one slot
    bool is_crowded;                 // in the view of rank 0, so that all choose alike
    char *cells, *stages;
    struct head *slots;         // two for each rank
    struct junction *junctions; // one for each rank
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

void board_wake_others(const struct board *board);

// Starting from the next rank spreads the ranks over each other's memory.
#define for_each_other(board, peer) \
    for (int peer = (board)->rank;  \
         (peer) = (peer) + 1 == (board)->size ? 0 : (peer) + 1, (peer) != (board)->rank;)
