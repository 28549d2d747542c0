// Who does what in a collective that has a root, and so which of its arguments count.
#pragma once

#include "core/request.h"
#include "datatype/op.h"

static inline bool is_root(const struct comm *comm, int root)
{
    return root == (comm_is_inter(comm) ? MPI_ROOT : comm->rank);
}

// Whether this rank gives the root a block, or gets one. An intracommunicator's root does too.
static inline bool is_leaf(const struct comm *comm, int root)
{
    return root >= 0;
}

static inline bool has_own_block(const struct comm *comm, int root, const void *buffer)
{
    return is_leaf(comm, root) && buffer != MPI_IN_PLACE;
}
