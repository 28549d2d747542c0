// The thread that moves the network's traffic while no other does. Private to the transport.
#pragma once

#include "common/clock.h"
#include "common/compiler.h"

// For a send that the provider had no room or no connection for.
#define RETRY_TIME MILLISECOND

// With the network open and not locked. Either may be called twice. The first returns false, with
// errno set, on failure.
bool courier_start(void);
void courier_stop(void);

// With the network locked: it is to look within so many nanoseconds.
void courier_call(int64_t delay);

extern _Atomic bool courier_is_relieved; // a hint: another thread has polled since it last looked

static inline void courier_note_poll(void)
{
    if (!load_relaxed(&courier_is_relieved))
        store_relaxed(&courier_is_relieved, true);
}
