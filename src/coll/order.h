// The order in which all reductions combine operands, so that all give the same bits: a full binary
// tree whose first `pairs` leaves are two ranks each, and the others one. Private to this folder.
#pragma once

#include "common/compiler.h"

#include <assert.h>

struct order {
    int leaves; // a power of two
    int pairs;
};

static inline struct order order_of(int size)
{
    const int leaves = 1 << (31 - __builtin_clz(size));
    return (struct order){leaves, size - leaves};
}

// Both also convert the end of a range: the number of ranks maps to the number of leaves, and back.
static inline int order_leaf(struct order order, int rank)
{
    return rank < 2 * order.pairs ? rank / 2 : rank - order.pairs;
}

static inline int order_first_rank(struct order order, int leaf)
{
    return leaf + (leaf < order.pairs ? leaf : order.pairs);
}

// For the subtree of the ranks from `first` to `end - 1`: the first rank of its right branch.
static inline int order_middle(struct order order, int first, int end)
{
    assert(end - first >= 2);
    if (end - first == 2)
        return first + 1;
    return order_first_rank(order, (order_leaf(order, first) + order_leaf(order, end)) / 2);
}

// Whether MPI_Scan combines from left to right along a chain, or else by recursive doubling.
static inline bool scan_is_chained(int ranks)
{
    return ranks <= 8;
}
