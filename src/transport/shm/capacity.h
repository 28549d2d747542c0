// How much more memory this process can take. The kernel does not refuse shared memory beyond that,
// but kills a process.
#pragma once

#include "shm.h"

// The least of what the machine and each enclosing control group have left, less a margin.
int64_t memory_available(void);

// Like shm_reserve, but gives up before memory runs out, even if others take some meanwhile.
bool shm_reserve_checked(struct shm_block block, int64_t bytes);

// The check costs about as much as reserving this much, so smaller amounts are not checked.
enum { LEAST_CHECKED_BYTES = 1 << 20 };
