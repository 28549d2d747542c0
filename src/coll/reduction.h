// The arguments that all reductions share.
#pragma once

#include "coll/blocks.h"
#include "datatype/op.h"

// The roots that stand for all ranks: of an allreduce, and of a scan.
enum { EVERY_RANK = -1, EACH_ITS_PREFIX = -2 };

struct reduction {
    const void *own;
    void *result; // may be `own`; NULL on a rank that gets none
    int64_t count;
    struct datatype *type;
    struct op *op;
};

static inline int64_t reduction_bytes(const struct reduction *reduction)
{
    return block_bytes(block_at(reduction->own, reduction->count, reduction->type));
}

// Checks the two buffers against each other, and resolves MPI_IN_PLACE where it is allowed.
static inline int reduction_settle(struct reduction *reduction, const struct comm *comm,
                                   bool gets_result)
{
    struct block own = block_at(reduction->own, reduction->count, reduction->type);
    TRY(check_own_buffer(comm, &own, block_at(reduction->result, own.count, own.type), gets_result,
                         "sendbuf"));
    if (own.start == MPI_IN_PLACE)
        reduction->own = reduction->result;
    return MPI_SUCCESS;
}
