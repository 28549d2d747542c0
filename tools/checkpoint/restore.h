// Turns blank processes into the saved ones. It takes a process of its own, which ends on failure.
#pragma once

#include "directory.h"

#include <sys/types.h>

// `pids` has a process for each of the manifest's that had not ended, with the standard streams
// that it is to have. None of the job runs until all of the checkpoint has been verified.
void checkpoint_restore(struct directory directory, const struct manifest *manifest,
                        const pid_t *pids, uint64_t launcher);
