// A few threads that work through a list of runs of pages, so that copying overlaps the disk.
#pragma once

#include "format.h"

#include <stddef.h>

struct crew_work {
    const char *verb; // for progress
    size_t tasks;
    uint64_t bytes;
    // The buffer has room for two runs. Returns NULL, or an allocated sentence that ends the work.
    char *(*run)(void *context, size_t task, char *buffer);
    void *context;
};

// Returns the first problem, which the caller frees.
char *crew_run(const struct crew_work *work);
