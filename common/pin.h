// A pin keeps a checkpoint away from a few steps that would go wrong if a restart came between
// them, such as reading a process id and using it. Pins do not nest.
#pragma once

#include "compiler.h"

// Both are sequentially consistent. The launcher sets `refused`, and waits until none is held.
struct pins {
    _Atomic uint32_t held, refused;
};

extern struct pins pins;

// The restarts that have led to this process. It changes while all threads are stopped.
extern _Atomic uint32_t restart_count;

struct pins *pin_take(void);

static inline void pin_drop(struct pins **taken)
{
    atomic_fetch_sub(&(*taken)->held, 1);
}

// To the end of the block.
#define WITH_PIN() struct pins *pin_ __attribute__((cleanup(pin_drop), unused)) = pin_take()
