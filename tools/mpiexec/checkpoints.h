// The root's part in checkpoints: it takes requests, keeps the schedule, and has a worker on each
// node do each save or restore, one at a time and in step.
#pragma once

#include "options.h"

// In the front process, once. Ends it if the options do not fit together, or the directory is bad.
void checkpoints_configure(struct options *options);

void checkpoints_start(const struct options *options);
// Begins the next task, unless one is under way or a job has yet to start.
void checkpoints_go_on(void);
bool checkpoints_busy(void);

// The job's lineage once its changes to files may be being recorded, and 0 before.
uint64_t checkpoints_recorded_lineage(void);

// On any node: the signal of --checkpoint-on has come.
void checkpoints_signalled(void);

// Has the last checkpoint restored, which has that many parts. The job fails if it cannot be.
void checkpoints_restore(int parts);

void checkpoints_lose_node(int node);
