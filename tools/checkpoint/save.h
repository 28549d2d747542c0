// Saves a running job. It takes a process of its own, which ends if the save fails.
#pragma once

#include "directory.h"

#include <sys/types.h>

enum { EXIT_CHECKPOINTED = 75 }; // the status of a job that was saved and stopped: EX_TEMPFAIL

enum member_state { MEMBER_RUNNING, MEMBER_ENDED, MEMBER_OUTSIDE_MPI };

struct member {
    int32_t job, rank;
    int32_t state;
    pid_t pid;          // of its MPI program
    int32_t is_wrapped; // that runs under a script or the like
};

// Every rank of every job of one launcher, in order.
struct roster {
    pid_t keeper, front; // the launcher's processes; 0 for a program that runs alone
    uint32_t is_ending;
    uint32_t count;
    struct member members[];
};

static inline size_t roster_size(size_t count)
{
    return sizeof(struct roster) + count * sizeof(struct member);
}

struct save_order {
    struct directory directory;
    uint64_t lineage;
    bool is_first; // of this job

    struct checkpoint_policy policy;
    const char *policy_directory, *binding;
    struct roster *(*roster)(void);    // as it is now; the caller frees it
    void (*holding)(bool now);         // while it is true, the job cannot outlive this process
    void (*stopping)(uint64_t number); // if it is set, the job is killed after this call
};

// Returns the checkpoint's number once it is safe on disk, and describes it in `summary`.
uint64_t checkpoint_save(const struct save_order *order, char *summary, size_t room);
