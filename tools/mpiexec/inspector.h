// Has `lucid` look at the command line's job: its picture at a timeout, its report at the end.
#pragma once

#include "common.h"

#include <stdbool.h>
#include <sys/types.h>

// What the first job's shared memory on this node shows.
enum job_progress {
    JOB_NOT_STARTED, // no rank has started MPI
    JOB_STARTED,
    JOB_RECORDED, // also, a rank has recorded data for a report or a trace
};

enum job_progress inspector_progress(void);

// Starts `lucid COMMAND -` on the job's segment. Returns the pid, or 0 after a warning.
pid_t inspector_start(const char *command);

// Starts `lucid` with one more variable, which is freed, or NULL. An input of -1 is /dev/null.
// Returns as above.
pid_t run_lucid(const struct words *arguments, char *variable, int input, int output);
