// The supervisor is the mpiexec process that is the parent of a node's ranks. See main.c.
#pragma once

#include "mpiexec/options/options.h"

#include <signal.h>

// The front process queues a signal with this value if the terminal has sent it to the ranks too.
enum { SIGNAL_FROM_TERMINAL = 1 };

extern int checkpoint_signal; // the signal of --checkpoint-on, or 0

// A few signals are only passed on to the ranks. All other relayed signals end the job.
static inline bool signal_ends_job(int signal)
{
    return signal != SIGUSR1 && signal != SIGUSR2 && signal != SIGTSTP && signal != SIGCONT &&
           signal != checkpoint_signal;
}

// Runs the job, in a child of `front`. The signals in `handled`, which are SIGCHLD and the relayed
// ones, must be blocked. It leaves its result in `outcome`.
void supervisor_run(const struct options *options, pid_t front, sigset_t handled);
