// Progress for a program that polls a window. It is waiting, perhaps for a rank that in turn waits
// for one of our messages, or for our processor.
#pragma once

#include "core/progress.h"
#include "rma/win.h"

enum { CALLS_BETWEEN_POLLS = 64 };

struct pace {
    unsigned calls;
    uintptr_t address, earlier_address; // of the latest access, and of that before the last poll
};

extern _Thread_local struct pace thread_pace __attribute__((tls_model("initial-exec")));

static always_inline void pace_note_access(uintptr_t address)
{
    if (unlikely(machine_is_crowded))
        thread_pace.address = address;
}

// Counts a call that a polling loop would make. Threads that run at once each keep a count of their
// own, which is slower to find but no line to fight over.
static always_inline bool pace_poll_is_due(struct win *win)
{
    if (likely(!threads_are_concurrent))
        return ++win->polling_calls % CALLS_BETWEEN_POLLS == 0;
    return ++thread_pace.calls % CALLS_BETWEEN_POLLS == 0;
}

// Returns MPI_SUCCESS.
int pace_poll(void);

static always_inline int progress_now_and_then(struct win *win)
{
    return unlikely(pace_poll_is_due(win)) ? pace_poll() : MPI_SUCCESS;
}
