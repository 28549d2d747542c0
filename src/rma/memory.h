// A window's shared memory, and how each rank comes to know the others' memory.
#pragma once

#include "rma/win.h"

// What one rank asks for.
struct offer {
    uintptr_t base; // of the program's own memory
    int64_t size, disp_unit;
    int64_t alignment;  // of allocated memory
    int64_t contiguous; // whether allocated memory must follow the previous rank's
};

// Sizes are capped at this, which no machine has, so that sums cannot overflow.
#define TOO_MANY_BYTES (INT64_C(1) << 60)

// Sets the window's targets, controls, block and route. Collective; it fails on all ranks or none.
int memory_set_up(struct win *win, struct offer offer);
// Once no rank accesses the window any more. The last to call it frees the block.
void memory_release(struct win *win);
