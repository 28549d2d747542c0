// Starts a job from a checkpoint: when the user says so, or after a failure.
#pragma once

#include "messages.h"
#include "options.h"

// In the front process: reads the checkpoint, and takes from it the options that were not given.
void restart_configure(struct options *options);

// In the front process, after the job has ended. Returns true if it is to be run again, from its
// last checkpoint; the options and the verdict are then ready for that.
bool restart_after_failure(struct options *options, double seconds_used);

// In the keeper, in place of order_first_job.
void restart_jobs(const struct options *options);

// In a worker: turns this node's blank processes into those of its part.
void restore_node(const char *path, const struct work_order *work, int (*start_recorder)(void));
