// Collectives that go through a board, with no message.
#pragma once

#include "coll/board.h"
#include "coll/reduction.h"

// Through the slots. `own` may be among `all`.
int staged_bcast(struct board *board, struct block data, int root);
int staged_allgather(struct board *board, struct block own, const struct blocks *all);
// Through the cells. `send` may be `receive`.
int staged_exchange(struct board *board, const struct blocks *send, const struct blocks *receive);

// Reductions take a predefined datatype, whose items lie on the board as in every rank's memory.

// Each rank combines all operands, which must fit in a cell.
int staged_reduce_whole(struct board *board, const struct reduction *operands);
// They are combined on the way up a tree, and must fit in a stage.
int staged_reduce_in_tree(struct board *board, const struct reduction *operands);
// Each rank combines one slice, for a root or for all ranks; or keeps its share of so many items.
int staged_reduce_in_slices(struct board *board, const struct reduction *operands, int root);
int staged_reduce_scatter(struct board *board, const struct reduction *operands, int64_t share);

static inline bool suits_a_board(const struct reduction *reduction, const struct comm *comm)
{
    return !comm_is_inter(comm) && reduction->type == reduction->type->basic && reduction->count;
}
