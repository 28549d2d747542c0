// Single copy: moves data straight from one process's memory to another's, with process_vm_readv
// or, if the memory is shared, with plain loads and stores.
#pragma once

#include "shm.h"

// With this bit, an address in another process is an offset in this job's segment.
#define SHARED_ADDRESS (UINT64_C(1) << 63)

static inline bool address_is_shared(uintptr_t address)
{
    return address & SHARED_ADDRESS;
}

// Returns false if the memory cannot be reached.
bool copy_at_once(int process, bool writes, char *local, uintptr_t remote, int64_t bytes);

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
    int64_t own_bytes, own_time; // what this side has copied, and in how many nanoseconds
};

enum copy_state { COPY_MORE_TO_CLAIM, COPY_UNDER_WAY, COPY_DONE, COPY_FAILED };

// Called by the receiver. Sets `round`, and returns whether there is enough work for two.
bool copy_begin(struct copy_side *side);
// Copies one chunk, if one is left. Only the receiver may rely on an answer of done or failed.
enum copy_state copy_step(struct copy_side *side);

// The time that the whole copy would have taken this side, or 0 if it has copied nothing.
static inline int64_t copy_time_of_whole(const struct copy_side *side)
{
    const double share = (double)side->own_bytes / (double)side->bytes;
    return side->own_bytes ? (int64_t)((double)side->own_time / share) : 0;
}
