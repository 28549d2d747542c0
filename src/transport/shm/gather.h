// Copying between one buffer and many runs of a process's private memory, with no help from it.
#pragma once

#include "shm.h"

#include <sys/uio.h>

// Whether the system, and the single_copy setting, let us into the process's memory.
bool shm_can_reach(int process);

// The runs are at most IOV_MAX, and hold `bytes` together. False if one of them is not accessible.
bool shm_gather(int process, void *packed, const struct iovec *runs, int count, size_t bytes);
bool shm_scatter(int process, const void *packed, const struct iovec *runs, int count,
                 size_t bytes);
