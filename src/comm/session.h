// Sessions, and the process sets that they offer.
#pragma once

#include "core/group.h"

// A session outlives MPI_Session_finalize for as long as a group derived from it exists.
struct session {
    struct object object;
    bool finalized;
    struct errhandler *errhandler;
    struct info *hints;
    struct send_buffer *send_buffer;
};

// A named range of consecutive processes, such as mpi://WORLD.
struct process_set {
    int first, size;
};

bool process_set_find(const char *name, struct process_set *set);
