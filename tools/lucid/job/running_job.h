// Reaching a job from outside, through its shared memory. The job need not answer.
#pragma once

#include "common/inspect/segment.h"

#include <sys/types.h>

struct running_job {
    // Its part on this node. All are 0 if there is none.
    int segment; // its memfd, open to read and write
    int size;
    struct segment_view *header; // with a mailbox for each rank

    // How to see all its nodes, if it has others: see survey.h.
    uint64_t launcher;
    int32_t number; // among that launcher's jobs
    bool has_parts_file;
};

// Takes over the descriptor. False if no rank has started MPI in that segment.
bool running_job_open(struct running_job *job, int segment);
void running_job_close(struct running_job *job);

// The job that this process is a rank of, or else the oldest one below it: so mpiexec's pid will
// do, or a script's. With 0, the user's only job, and the command ends if there are more. Returns
// the pid of one of its ranks, or 0.
pid_t running_job_find(struct running_job *job, pid_t pid);
// For when it has none.
_Noreturn void fail_without_job(pid_t pid);

bool process_is_rank(pid_t pid);

// The pid that a user typed. Ends the command if it is none.
pid_t parse_pid(const char *text);

// 0 for a rank that has not started MPI.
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
// A process descends from itself too.
bool descends_from(pid_t pid, pid_t ancestor);
