// An ordered set of processes. It never changes once made.
#pragma once

#include "object/object.h"

struct group {
    struct object object;
    int size;
    int rank;                // ours, or MPI_UNDEFINED
    int first, stride;       // the members, if they are evenly spaced,
    int *processes;          // or else this list,
    int *ranks_in_order;     // and their ranks, sorted by process
    struct session *session; // that it derives from, retained; NULL in the world model
};

extern struct object_class group_class;

static inline int group_process(const struct group *group, int rank)
{
    return group->processes ? group->processes[rank] : group->first + rank * group->stride;
}
