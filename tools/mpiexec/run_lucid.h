// Runs the `lucid` command on the first job: `explain` after a timeout, and `finish` for its
// report.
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

enum job_progress first_job_progress(void);

// Starts `lucid COMMAND -` with the job's memfd as its input. Returns the pid, or 0 after a
// warning.
pid_t run_lucid_on_job(const char *command);

// Starts `lucid` with these arguments. `variable` is NULL or an extra NAME=VALUE, which is freed.
// An input of -1 means /dev/null. Returns the pid, or 0 after a warning.
pid_t run_lucid(const struct words *arguments, char *variable, int input, int output);
