// Starts the processes of this node's ranks.
#pragma once

#include "mpiexec/job.h"
#include "mpiexec/options/options.h"

#include <sys/resource.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

// Records what ranks inherit from the user, before the launcher changes any of it for itself.
void start_save_inherited(const struct options *options);
rlim_t start_inherited_limit(int resource);
// Moves the calling child into the user's process group, for terminal input, Ctrl-C and Ctrl-Z.
void start_join_users_group(void);

// Starts this node's ranks. On failure it leaves none running, and tells the root why.
void start_job(struct job *job, struct programs *programs, struct share share);
