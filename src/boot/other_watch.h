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
