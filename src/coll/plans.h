// Parts of schedules that several collectives share. Each works on the ranks of schedule->on.
#pragma once

#include "coll/choice.h"
#include "coll/reduction.h"

// A binomial tree. Its nodes are the ranks, counted on from the root.
struct tree {
    int size, root;
    int node;  // ours
    int reach; // our children are `node` plus each smaller power of two; our parent, minus this
};

static inline struct tree tree_of(const struct comm *comm, int root)
{
    const int node = comm->rank - root + (comm->rank < root ? comm->size : 0);
    return (struct tree){comm->size, root, node,
                         node ? node & -node : 1 << log2_ceiling(comm->size)};
}

static inline int tree_rank(struct tree tree, int node)
{
    return node + tree.root - (node + tree.root >= tree.size ? tree.size : 0);
}

// The ranks that lie so far after ours, and before, around the circle.
static inline int rank_after(const struct comm *comm, int distance)
{
    return comm->rank + distance - (comm->rank + distance >= comm->size ? comm->size : 0);
}

static inline int rank_before(const struct comm *comm, int distance)
{
    return rank_after(comm, comm->size - distance);
}

void plan_dissemination(struct schedule *schedule);
// An allgather in a logarithmic number of steps.
void plan_bruck(struct schedule *schedule, struct block own, const struct blocks *all);

// On an intracommunicator. It sends even an empty block.
void plan_bcast_binomial(struct schedule *schedule, struct block data, int root);

// Exchanges blocks with every peer, and copies our own unless it is there already.
void plan_exchange(struct schedule *schedule, const struct blocks *send,
                   const struct blocks *receive);

// Partners exchange whole operands; or, for large ones, halves, which they then gather again.
enum { HALVING_BYTES = 64 << 10 };
void plan_reduce_whole(struct schedule *schedule, const struct reduction *reduction, int root);
void plan_reduce_halving(struct schedule *schedule, const struct reduction *reduction, int root);

// These work on schedule->comm. Once the other ranks' operands are on their way into the room, the
// second combines them with ours.
struct blocks plan_room_for_operands(struct schedule *schedule, int64_t count,
                                     struct datatype *type);
void plan_fold_gathered(struct schedule *schedule, const struct reduction *reduction,
                        const struct blocks *operands, const void *own);
void plan_reduce_linear(struct schedule *schedule, const struct reduction *reduction, int root);

// Reduces over the local group into spare memory of its rank 0. Elsewhere the block is empty.
struct block plan_reduce_locally(struct schedule *schedule, const struct reduction *reduction);

// Between the groups of an intercommunicator, each of which gets the other's result.
void plan_allreduce_across(struct schedule *schedule, const struct reduction *reduction);
