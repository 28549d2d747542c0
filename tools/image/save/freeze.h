// Freezes a job: stops all its threads with ptrace, when none holds a pin (common/pin.h).
//
// Messages in flight need no draining here, since they lie in memory that is saved too. In a job
// of several nodes, all nodes have closed the network before any stops its ranks.
#pragma once

#include "common/anchor.h"
#include "image/arch/tracee.h"
#include "save.h"

// A rank that is being saved.
struct frozen_rank {
    uint32_t index; // among the node's ranks, and among the manifest's processes
    struct member member;
    struct tracee tracee;
    uint64_t anchor_at;
    struct anchor anchor; // as it was last read
    int steps; // how many STEP_ values it has been asked to do; 0 once it is told to go on
};

struct freeze {
    struct node_ranks *node_ranks;
    TABLE_OF(struct frozen_rank *) ranks; // those that have not ended
    int64_t began;                        // when the pause began
};

#define for_each_frozen(rank, freeze)              \
    table_for_each (rank##_entry, (freeze)->ranks) \
        for (struct frozen_rank *rank = *rank##_entry; rank; rank = NULL)

// Returns NULL, or an obstacle: a sentence about something that cannot be saved. Each attempt calls
// it twice, first while the job runs and then when it is stopped.
typedef const char *obstacle_check(const struct freeze *freeze, bool is_stopped);

// Freezes the job. While `check` finds an obstacle, it lets the job run and tries again, for a few
// seconds. After any later call of give_up the job continues.
struct freeze *freeze_job(const struct save_options *options, obstacle_check *check);

// Lets the job continue. Returns the length of the pause in nanoseconds.
int64_t freeze_release(void);
void freeze_kill(void);
// Briefly waits for the ranks to reopen the network, so frequent checkpoints do not starve the job.
void freeze_await_resume(void);

// Adds to the counter at `offset` in the anchor of each rank that is still alive.
void freeze_add_to_counter(size_t offset, uint64_t amount);
