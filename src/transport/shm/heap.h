// Memory for the program that lies in the job's segment, so that the other ranks of this host can
// copy to and from it with no system call. Any thread may call these functions.
#pragma once

#include "shm.h"

// Offers the heap to liblucid_heap.so, if the program has loaded that. It needs shm_start.
void shm_heap_start(void);
// Returns NULL if the memory cannot be shared, or nobody would gain by it.
void *shm_heap_allocate(int64_t bytes, int64_t alignment, bool is_zeroed);
// Returns false, having done nothing, unless the memory came from shm_heap_allocate.
bool shm_heap_free(void *memory);
// The offset of those bytes in this job's segment, or 0 unless they lie within one allocation.
uint64_t shm_heap_offset(const void *memory, int64_t bytes);
// The address at which this job's other ranks can reach those bytes with copy_at_once.
uintptr_t shm_heap_expose(const void *memory, int64_t bytes);
