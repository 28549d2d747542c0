// Turns a list of programs into running processes.
#pragma once

#include "job.h"
#include "options.h"

#include <stdint.h>

// Why a job did not start.
struct start_failure {
    int status;
    char line[512];
};

// Records what ranks inherit from the user, before the launcher changes any of it for itself.
void start_remember(const struct options *options);

// `launcher` names the socket that the ranks will call. On failure it returns NULL, and no rank is
// left running.
struct job *start_job(const struct programs *programs, uint64_t launcher,
                      struct start_failure *failure);
