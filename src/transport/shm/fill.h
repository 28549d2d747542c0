// Writes long data into a circular buffer that another core reads, with ordinary or streaming
// stores, whichever is faster.
#pragma once

#include "common/compiler.h"

enum { LONG_PAYLOAD = 4096 };

// The measurements for one buffer. All zeros is a valid initial state.
struct filling {
    uint64_t next_trial, streams_until; // positions
    float plain_cost;                   // during a trial
};

// Copies LONG_PAYLOAD bytes or more. `position` never wraps around, and `lap` is the buffer's size.
void fill_buffer(struct filling *filling, uint64_t position, uint64_t lap, char *to,
                 const char *from, int64_t bytes);
