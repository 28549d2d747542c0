// Finds and opens a running job from outside, through its shared memory. The job need not respond.
#pragma once

#include "common/inspect/segment.h"

#include <sys/types.h>

struct running_job {
    // The job's shared memory on this node. These are all 0 if no rank runs here.
    int segment; // its memfd, open to read and write
    int size;
    struct segment_header *header; // with a mailbox for each rank

    // How to reach its other nodes, if it has any; see nodes.h.
    uint64_t launcher;   // the name of its launcher's socket, or 0
    int32_t number;      // among that launcher's jobs
    bool has_parts_file; // the standard input is a file of parts
};

// Takes ownership of the descriptor. Returns false if no rank has started MPI in that segment.
bool running_job_open(struct running_job *job, int segment);
void running_job_close(struct running_job *job);

// Opens the job that has this process as a rank, or else the oldest job among its descendants, so
// the pid of mpiexec or of a script works. With 0, opens the user's only job, and exits if there
// are several. Returns the pid of one of the job's ranks, or 0.
pid_t running_job_find(struct running_job *job, pid_t pid);
// Exits with a message that says that running_job_find has found nothing.
_Noreturn void fail_without_job(pid_t pid);

bool process_is_rank(pid_t pid);

pid_t parse_pid(const char *text);

// Returns 0 for a rank that has not started MPI.
static inline pid_t rank_pid(const struct running_job *job, int rank)
{
    return load_acquire(&job->header->mailboxes[rank].pid); // pairs with shm_start
}

struct process_status {
    pid_t pid, parent;
    char state; // as ps shows it; 0 if there is no such process
    unsigned long long started;
};

struct process_status process_status(pid_t pid);
// Lists a process and its descendants, or with 0 all of the user's, from the oldest to the newest.
// An entry with pid 0 ends the list. The caller frees it.
struct process_status *list_processes(pid_t ancestor);
