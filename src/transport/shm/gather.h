// Copying between one buffer and many runs of a process's private memory, with no help from it.
#pragma once

#include "shm.h"

#include <sys/uio.h>

// Whether the kernel and the setting single_copy allow access to the process's memory.
bool shm_can_reach(int process);

// There are at most IOV_MAX runs, with `bytes` in all. These return false if one is inaccessible.
bool shm_gather(int process, void *packed, const struct iovec *runs, int count, size_t bytes);
bool shm_scatter(int process, const void *packed, const struct iovec *runs, int count,
                 size_t bytes);
