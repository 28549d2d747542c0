// When the network is polled. Private to this folder; the caller holds the network's lock.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// How often threads of the program have polled.
extern uint64_t progress_poll_count;

// The progress thread sleeps on a timer. Opening it returns false, with errno set, on failure.
bool progress_timer_open(void);
void progress_timer_close(void);
// Has the progress thread look within so many nanoseconds.
void progress_wake_within(int64_t delay);
