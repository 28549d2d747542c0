// A communicator's topology. It never changes once made, so duplicates share it.
#pragma once

#include "core/comm.h"

// One process's neighbours on one side, in the order of a neighbourhood collective's blocks.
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
    int *memory; // behind all the arrays
    int64_t used;
};

static inline int topology_kind(const struct comm *comm)
{
    return comm->topology ? comm->topology->kind : MPI_UNDEFINED;
}

static inline int64_t sum_of_degrees(int count, const int *degrees)
{
    int64_t sum = 0;
    for (int i = 0; i < count; i++)
        sum += degrees[i];
    return sum;
}

// Gives a new communicator a topology with room for so many ints; it frees the communicator if not.
int topology_attach(struct comm **comm, int kind, int64_t ints);
// The next array from that room: a copy of `values`, or zeros if that is NULL.
int *topology_array(struct topology *topology, const int *values, int count);

// A communicator of the first so many ranks, or NULL for the others. Ranks are never reordered.
int topology_take_ranks(struct comm *comm, int count, struct comm **made);

// Hands out an array, as far as there is room.
void topology_give(int *out, int room, const int *values, int count);
