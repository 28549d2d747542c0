// The parts of a job's shared memory segment that commands read from outside the job.
//
// The shared-memory transport owns the segment, and the members named `reserved` are its private
// data. src/transport/shm/job.c checks at compile time that the two declarations agree. A job that
// was restarted from an older release's checkpoint is found through these offsets, so keep them.
#pragma once

#include "common/compiler.h"

#define GENERATION_ENDED UINT64_MAX // the generation of a rank that has finalized MPI and exited

// What a rank publishes for commands and for deadlock detection. It has a cache line of its own,
// which no message touches. Only src/observe writes it, always with sequential consistency.
struct rank_status {
    uintptr_t table;             // the address of its struct rank_table; 0 until MPI has started
    _Atomic uint64_t generation; // odd while the rank is blocked; incremented at each change
    _Atomic uint64_t polls;      // rounds in which each of its sleeping threads polled in vain
    _Atomic uint64_t wait_for;   // the offset of a bitmap of the ranks that could unblock it
    _Atomic bool is_deadlocked;
    _Atomic bool is_reported; // used only in rank 0's status: a rank has reported a deadlock
    _Atomic uint64_t record;  // the offset of its struct rank_record; 0 if it is not recording
};

struct mailbox_view {
    char reserved_head[4];
    _Atomic bool congested; // the rank has passed LUCID_UNEXPECTED_LIMIT
    _Atomic int pid;        // 0 until the rank starts MPI
    struct rank_status status line_aligned;
    char reserved_tail[1024] line_aligned;
};

struct segment_view {
    char reserved[396];
    _Atomic int size;         // the number of ranks in the job; 0 until one starts MPI
    _Atomic bool is_recorded; // some rank records for a report, a trace or --check
    _Atomic bool is_finished; // some rank has run `lucid finish`
    _Atomic bool has_other_nodes;
    int64_t nanoseconds_skipped, cycles_skipped; // the job's values of those in common/clock.h
    _Atomic uint64_t id;
    struct mailbox_view mailboxes[]; // one for each rank of the job, even on other nodes
};
