// Ends a job under srun when one of its ranks dies, which Slurm does only if it is given a flag.
#pragma once

#include <stdbool.h>

// Whether this rank's launcher needs it.
bool other_watch_is_needed(void);

// All ranks call it together. Returns false if the launcher fails.
bool other_watch_start(void);

// These do nothing unless it has been started.
void other_watch_set_active(bool is_active);
void other_watch_stop(void);

// Between these calls, a thread ends the job if a task of this host ends. They cover the first
// fence, before the watch above can start. See slurm_tasks.c.
void slurm_tasks_watch(void);
void slurm_tasks_stop_watching(void);
