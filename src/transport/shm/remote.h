// Single copy: moves data straight from one process's memory to another's (process_vm_readv).
#pragma once

#include "shm.h"

// A copy that a message's receiver and sender do together. They claim chunks from opposite ends, so
// the receiver copies everything if the sender is busy elsewhere. Each such copy is one *round*.
struct shared_copy {
    _Atomic uint64_t unclaimed; // the round, the first chunk and the chunk past the last
    _Atomic int64_t bytes_done;
    _Atomic bool failed;
};

// One side's private state in such a copy.
struct copy_side {
    struct shared_copy *shared;
    uint64_t round;
    int process;
    bool is_sender;
    bool is_alone; // the receiver will not ask the sender to help
    char *local;
    uintptr_t remote;
    int64_t bytes;
};

enum copy_state { COPY_MORE_TO_CLAIM, COPY_UNDER_WAY, COPY_DONE, COPY_FAILED };

// Called by the receiver. Sets `round`, and returns whether there is enough work for two.
bool copy_begin(struct copy_side *side);
// Copies one chunk, if one is left. Only the receiver may rely on an answer of done or failed.
enum copy_state copy_step(const struct copy_side *side);
