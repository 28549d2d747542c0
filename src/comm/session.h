// Sessions, and the process sets that they offer.
#pragma once

#include "core/group.h"

// It lives on after MPI_Session_finalize for as long as a group derives from it.
struct session {
    struct object object;
    bool finalized;
    struct errhandler *errhandler;
    struct info *hints;
    struct send_buffer *send_buffer;
};

// A run of processes, by name.
struct process_set {
    int first, size;
};

bool process_set_find(const char *name, struct process_set *set);
