// A pin delays a checkpoint during a few steps that would go wrong if a restart came between them,
// such as reading a process id and then using it. Pins do not nest.
#pragma once

#include "compiler.h"

// Both fields are sequentially consistent. The launcher sets `refused`, which makes pin_take wait,
// and then waits until `held` is 0.
struct pins {
    _Atomic uint32_t held, refused;
};

extern struct pins pins;

// How often this process has been restarted. It changes only while all threads are stopped.
extern _Atomic uint32_t restart_count;

struct pins *pin_take(void);

static inline void pin_drop(struct pins **taken)
{
    atomic_fetch_sub(&(*taken)->held, 1);
}

// Holds a pin until the end of the block.
#define WITH_PIN() struct pins *pin_ __attribute__((cleanup(pin_drop), unused)) = pin_take()
