// The parts of a job on several nodes. Each node runs `lucid part`, and we read what they wrote.
#pragma once

#include "common/boot_protocol.h"
#include "running_job.h"

// The job of the command's argument: a pid, or NULL for the only job. mpiexec and the library give
// "-" for the segment that is the standard input, and the library "+" for a file of parts there.
struct running_job job_of_argument(const char *argument);

// If not, only this node's part can be seen, which may be all.
static inline bool job_uses_parts(const struct running_job *job)
{
    return job->launcher || job->has_parts_file;
}

// Whether the job has ranks that cannot be seen from here.
static inline bool job_is_partly_hidden(const struct running_job *job)
{
    return !job_uses_parts(job) && job->header->has_other_nodes;
}

#define WHY_HIDDEN "its host is out of reach from here"

// It is the caller's to change. A host that is lost has no part; a job that has ended has none.
struct parts {
    char *memory;
    size_t bytes;
};

// The arguments follow `lucid part`, and end with NULL.
struct parts parts_collect(const struct running_job *job, const char *const *arguments);
void parts_free(struct parts *parts);

// The first after NULL, and NULL after the last. Its bytes follow it.
struct boot_finding *parts_next(const struct parts *parts, struct boot_finding *header);

// For `lucid part`: whether each rank is this node's. The caller frees it.
bool *ranks_of_this_node(const struct running_job *job, int *count);
