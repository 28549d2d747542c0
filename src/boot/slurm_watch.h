// Ends a job under srun when one of its ranks dies, which Slurm does only with --kill-on-bad-exit.
// Private to this folder.
#pragma once

#include <stdbool.h>

// Whether srun started this rank.
bool slurm_watch_is_needed(void);

// Starts watching the previous rank. All ranks call it together. Returns false if the launcher
// fails.
bool slurm_watch_start(void);

// These do nothing unless the watch has started.
void slurm_watch_set_active(bool is_active);
void slurm_watch_stop(void);

// Between these calls, a thread ends the job if a task of this host ends. They cover the first
// fence, before the watch above can start. See slurm_tasks.c.
void slurm_tasks_watch(void);
void slurm_tasks_stop_watching(void);
