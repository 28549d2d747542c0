// The keeper: the parent of all ranks, which sees the job through from start to end.
#pragma once

#include "options.h"

#include <signal.h>

// The value with which the front process queues a signal that the ranks have had already.
enum { SIGNAL_FROM_TERMINAL = 1 };

extern int checkpoint_signal; // that of --checkpoint-on, or 0

// These few are only passed on to the ranks; the other relayed signals end the job.
static inline bool signal_ends_job(int signal)
{
    return signal != SIGUSR1 && signal != SIGUSR2 && signal != SIGTSTP && signal != SIGCONT &&
           signal != checkpoint_signal;
}

// Runs in a child of `front`, with SIGCHLD and the relayed signals, `handled`, blocked.
// Leaves its result in the verdict.
void keeper_run(const struct options *options, pid_t front, sigset_t handled);
