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

// Every rank of every job on one node, in order.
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

// The same for all nodes.
struct census {
    uint64_t universe, key[2];
    int32_t all_nodes, nodes; // the second are those that have had ranks
    uint64_t count;
    struct saved_rank ranks[];
};

// With company, each node has an order. The one that leads locks the directory, and commits.
struct save_order {
    struct directory directory;
    uint64_t lineage;
    bool is_first; // of this job
    bool stops;    // the job is killed afterwards
    bool follows;
    bool has_journal; // the job's changes to files are recorded from here on
    int parts, part;  // with company: how many there are, and this node's or -1
    struct checkpoint_policy policy;
    const char *policy_directory, *binding;
    // As they are now; the caller frees them.
    struct roster *(*roster)(void);
    struct census *(*census)(void);
    int (*start_recorder)(void);        // this node's; returns an errno
    void (*holding)(bool now);          // while it is true, the job cannot outlive this process
    void (*committed)(uint64_t number); // the checkpoint is safe on disk; it may be NULL
};

// Describes the checkpoint in `summary`.
void checkpoint_save(const struct save_order *order, char *summary, size_t room);
