// Works through runs of pages on a few threads, so that hashing and copying overlap disk I/O.
#pragma once

#include "format.h"

#include <stddef.h>

struct parallel_work {
    const char *verb; // for the progress line, such as "saving"
    size_t tasks;
    uint64_t bytes;
    // `buffer` holds 2 * RUN_PAGES pages. Returns NULL, or an allocated error that ends the work.
    char *(*run)(void *context, size_t task, char *buffer);
    void *context;
};

// Returns NULL, or the first error, which the caller frees.
char *run_in_parallel(const struct parallel_work *work);
