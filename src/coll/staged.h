// Collectives that go through a board, with no message.
#pragma once

#include "coll/board.h"
#include "coll/reduction.h"

// Of any size.
int staged_bcast(struct board *board, struct block data, int root);
// Each rank's block must fit in a stage. `own` may be among `all`.
int staged_allgather(struct board *board, struct block own, const struct blocks *all);
// All of a rank's blocks together must fit in a stage. `send` may be `receive`.
int staged_alltoall(struct board *board, const struct blocks *send, const struct blocks *receive);

// Reductions take a predefined datatype, whose items lie on the board as they do in every rank's
// memory. The first two need the operands to fit in a stage. In the first, each rank combines all
// of them.
int staged_reduce_flat(struct board *board, const struct reduction *operands);
int staged_reduce_in_tree(struct board *board, const struct reduction *operands);
// Of any size. Each rank combines one slice.
int staged_reduce_in_slices(struct board *board, const struct reduction *operands);
