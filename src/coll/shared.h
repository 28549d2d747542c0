// Collectives that run through a shared area, with no messages. Private to this folder.
#pragma once

#include "coll/reduction.h"
#include "coll/shared_area.h"

// These use the slots. `own` may be one of the blocks of `all`.
int shared_bcast(struct shared_area *area, struct block data, int root);
int shared_allgather(struct shared_area *area, struct block own, const struct blocks *all);
// This uses the cells. `send` and `receive` may be the same.
int shared_exchange(struct shared_area *area, const struct blocks *send,
                    const struct blocks *receive);

// An alltoall in two rounds of the slots, in which each rank reads its blocks straight from the
// others' buffers. The first function is collective, and says whether all can. If so, call the
// second.
int shared_offer_blocks(struct shared_area *area, const struct blocks *send,
                        const struct blocks *receive, bool *all_can_read);
int shared_read_blocks(struct shared_area *area, const struct blocks *send,
                       const struct blocks *receive);

// Reductions take only predefined datatypes, whose layout is the same on all ranks.

// Each rank reads and combines all operands. An operand must fit in a cell.
int shared_reduce_whole(struct shared_area *area, const struct reduction *operands);
// Operands are combined within slots_barrier. An operand must fit in a staging buffer.
int shared_reduce_in_tree(struct shared_area *area, const struct reduction *operands);
// In these two, each rank combines one slice of the operands. The first sends the result to `root`,
// which may be EVERY_RANK or EACH_ITS_PREFIX. In the second, each rank keeps its share of the
// items.
int shared_reduce_in_slices(struct shared_area *area, const struct reduction *operands, int root);
int shared_reduce_scatter(struct shared_area *area, const struct reduction *operands,
                          const struct blocks *shares);

// Like area_for_call, but also returns NULL if the functions above cannot do this reduction.
static always_inline struct shared_area *area_for_reduction(struct comm *comm,
                                                            struct request_form form,
                                                            const struct reduction *reduction,
                                                            bool create_now)
{
    if (comm_is_inter(comm) || reduction->type != reduction->type->basic || !reduction->count)
        return NULL;
    return area_for_call(comm, form, reduction_bytes(reduction), create_now);
}
