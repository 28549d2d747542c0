// A communicator's topology. It never changes once made, so duplicates share it.
#pragma once

#include "core/comm.h"

// One process's sources or destinations, in the order of a neighbourhood collective's blocks.
struct neighbors {
    int count;
    int *ranks;
    int *weights; // NULL unless it is a weighted distributed graph
};

struct topology {
    struct object object;
    int kind; // MPI_CART, MPI_GRAPH or MPI_DIST_GRAPH
    struct neighbors in, out;
    union {
        struct {
            int ndims;
            int *dims, *periods, *coords;
        } cart;
        struct {
            int nodes, edge_count;
            int *ends; // for each node, where its edges end
            int *edges;
        } graph;
    };
    int *memory;  // one allocation for all the arrays
    int64_t used; // how many ints of it topology_array has handed out
};

static inline int topology_kind(const struct comm *comm)
{
    return comm->topology ? comm->topology->kind : MPI_UNDEFINED;
}

static inline int64_t sum_of_ints(int count, const int *values)
{
    int64_t sum = 0;
    for (int i = 0; i < count; i++)
        sum += values[i];
    return sum;
}

// Gives a new communicator a topology with room for `ints` ints. On failure it frees `*comm`.
int topology_attach(struct comm **comm, int kind, int64_t ints);
// Takes the next `count` ints of that room, and fills them from `values`, or with zeros if NULL.
int *topology_array(struct topology *topology, const int *values, int count);

// A communicator of the first `count` ranks, or NULL on the others. Ranks are never reordered.
int topology_take_ranks(struct comm *comm, int count, struct comm **made);

// Copies an array to the program's buffer, up to `room` values.
void topology_copy_out(int *out, int room, const int *values, int count);
