// Lets the progress thread use the library while the program computes, although the library takes
// no locks. The thread closes a *gate*, and enters if no thread of the program is inside.
//
// A thread of the program first notes in its record that it is inside, and then reads the gate.
// That needs a fence between the two, which would slow every call. So the progress thread pays
// instead: after closing the gate it has the kernel run a fence on all the other threads.
#pragma once

#include "base/thread.h"

extern _Atomic bool gate_is_closed in_this_library;

void gate_wait(void) rarely_called;

// Call it after noting that this thread is inside. The acquire pairs with gate_open.
static always_inline bool gate_lets_pass(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    return likely(!flag_is_set(&gate_is_closed));
}

static always_inline void gate_pass(void)
{
    if (!gate_lets_pass())
        gate_wait();
}

// For work that is not covered by the thread's `call`.
static inline void gate_enter(struct thread *thread)
{
    add_relaxed(&thread->depth, 1);
    gate_pass();
}

static inline void gate_leave(struct thread *thread)
{
    store_release(&thread->depth, load_relaxed(&thread->depth) - 1); // pairs with program_is_inside
}

// The rest is for the progress thread. Unless it has closed the gate, this is only a hint.
bool program_is_inside(void);
// Returns whether it has closed the gate, with no thread inside.
bool gate_close(void);
bool gate_has_waiters(void);
void gate_open(void);
