// Chooses how large messages reach one process: by a single copy from the sender's memory, or by
// two copies through shared memory. Which takes less processor time depends on the size, the
// kernel, the caches that the cores share, and whether the data is new. So both are timed as the
// job runs.
#pragma once

#include "common/compiler.h"

enum { METHOD_SIZE_CLASSES = 5, METHOD_SAMPLES = 3 };

// What is known of messages of about one size.
struct method_costs {
    float latest[2][METHOD_SAMPLES]; // nanoseconds for a byte: [0] with two copies, [1] with one
    uint16_t messages, next_trial;   // since the last trial
    bool is_shared, prefers_single_copy;
};

// The first index says whether the data lies in shared memory, where one copy needs no system call.
// All zeros is a valid initial state.
struct method_table {
    struct method_costs costs[2][METHOD_SIZE_CLASSES];
};

struct method_costs *method_costs_for(struct method_table *table, int64_t bytes, bool is_shared);
// Returns whether the next message should move by a single copy.
bool method_choose(struct method_costs *costs);
// Records what the copying of one message has cost, on both sides together.
void method_record(struct method_costs *costs, bool was_single_copy, int64_t bytes,
                   int64_t nanoseconds);
