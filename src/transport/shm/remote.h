// One copy, straight from one process's memory to another's.
#pragma once

#include "shm.h"

// The process's id, or 0 if the system or the single_copy setting keeps us out of its memory.
int remote_pid(int process);
// The same whatever the setting is now, for those who chose single copy earlier.
int reachable_pid(int process);

// A copy that a message's receiver and its sender do together. They claim chunks from opposite
// ends, so the receiver does it all if the sender is busy elsewhere.
struct shared_copy {
    _Atomic uint64_t unclaimed; // the round, the first chunk and the chunk past the last
    _Atomic int64_t bytes_done;
    _Atomic bool failed;
};

// One side's view of it.
struct copy_side {
    struct shared_copy *shared;
    uint64_t round;
    int process;
    bool is_sender;
    bool is_alone; // the receiver will not ask the sender to join in
    char *local;
    uintptr_t remote;
    int64_t bytes;
};

enum copy_state { COPY_MORE_TO_CLAIM, COPY_UNDER_WAY, COPY_DONE, COPY_FAILED };

// By the receiver; sets `round`. Returns whether there is enough work for two.
bool copy_begin(struct copy_side *side);
// Copies one chunk, if one is left. Only the receiver may rely on an answer of done or failed.
enum copy_state copy_step(const struct copy_side *side);
