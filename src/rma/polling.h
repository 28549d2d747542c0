// Makes progress for a program that polls a window in a loop. The rank that it waits for may need a
// message from this process first, or this processor. Private to this folder.
#pragma once

#include "core/progress.h"
#include "rma/win.h"

enum { CALLS_BETWEEN_POLLS = 64 };

struct polling_state {
    unsigned calls;
    uintptr_t address, earlier_address; // the last address accessed, and its value at the last poll
};

extern _Thread_local struct polling_state thread_polling __attribute__((tls_model("initial-exec")));

static always_inline void polling_note_access(uintptr_t address)
{
    if (unlikely(host_is_oversubscribed))
        thread_polling.address = address;
}

// Concurrent threads count in thread-local storage, which is slower to reach than the window but
// shares no cache line.
static always_inline bool polling_is_due(struct win *win)
{
    if (likely(!threads_are_concurrent))
        return ++win->polling_calls % CALLS_BETWEEN_POLLS == 0;
    return ++thread_polling.calls % CALLS_BETWEEN_POLLS == 0;
}

// Always returns MPI_SUCCESS, so that callers can end in a tail call.
int polling_make_progress(void);

// Call it from each MPI function that a polling loop would use. It makes progress now and then.
static always_inline int polling_count_call(struct win *win)
{
    return unlikely(polling_is_due(win)) ? polling_make_progress() : MPI_SUCCESS;
}
