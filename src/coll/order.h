// The one order in which every algorithm combines the ranks' operands, so that all give the same
// bits. It is a full binary tree. Its first leaves are pairs of ranks, and the rest single ranks.
#pragma once

#include "common/compiler.h"

struct order {
    int leaves; // a power of two
    int pairs;
};

static inline struct order order_of(int size)
{
    const int leaves = 1 << (31 - __builtin_clz(size));
    return (struct order){leaves, size - leaves};
}

// These two also map the end of the ranks to the end of the leaves, and back.
static inline int order_leaf(struct order order, int rank)
{
    return rank < 2 * order.pairs ? rank / 2 : rank - order.pairs;
}

static inline int order_first_rank(struct order order, int leaf)
{
    return leaf + (leaf < order.pairs ? leaf : order.pairs);
}

// Where the ranks of a subtree, from `first` up to `end`, divide into its two branches.
static inline int order_middle(struct order order, int first, int end)
{
    if (end - first == 2)
        return first + 1;
    return order_first_rank(order, (order_leaf(order, first) + order_leaf(order, end)) / 2);
}

// Whether MPI_Scan combines from left to right. Otherwise each step doubles a value's reach.
static inline bool scan_is_chained(int ranks)
{
    return ranks <= 8;
}
