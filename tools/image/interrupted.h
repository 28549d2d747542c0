// To stop a thread is to interrupt its system call, as a signal would. The program must not notice.
//
// The kernel makes most calls again by itself, with what is left of their time. Of those that
// signal(7) lists, two kinds need our help: a few fail with EINTR and forget how long they have
// waited, and a transfer that has begun returns with a short count.
#pragma once

#include "tracee.h"

// To be taken just before the thread is told to stop.
struct sleep_sample sample_sleep(pid_t thread);

// Both return whether they have changed the thread's registers. The first is for when it has
// stopped, and the second for when it is about to go on.
bool hide_interruption(const struct tracee *tracee, struct held_thread *thread);
bool shorten_time_limit(const struct tracee *tracee, struct held_thread *thread);
