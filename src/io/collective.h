// A collective access in progress. It is a task that goes from stage to stage, each of which starts
// some transfers and names the stage that follows them.
#pragma once

#include "comm/failure.h"
#include "core/progress.h"
#include "io/access.h"
#include "io/range_locks.h"

// In the file.
struct bounds {
    int64_t start, end;
};

// The ranks' accesses, taken together.
struct survey {
    struct {
        double active_ranks, bytes, runs, extents; // only for a rule of thumb, and never overflow
    } sum;
    struct {
        int64_t negated_start, end;
        int64_t must_go_alone;
        int64_t split_stripe; // the file's stripe unit, if a write has runs that start inside one
        int64_t window_size, aggregators; // rank 0's hints
    } most;
};

struct pending {
    struct request *request;
    int64_t *received; // where its length goes, or NULL
};

struct pending_set {
    struct room room;
    int64_t count, finished;
};

struct joint {
    struct task task;
    struct request *request;
    struct list link; // in the file's queue
    struct access access;
    struct bounds bounds;
    struct survey survey; // first of this rank alone
    struct exchange *exchange;
    struct range_claim claim;
    void (*next)(struct joint *joint); // NULL at the end
    struct pending_set awaited;
    struct failure failure;
    int first_to_fail;
};

// Room for one more request. If it is left NULL, there is nothing to wait for.
struct pending *pending_add(struct pending_set *set);

// For a nonblocking collective that must end before the next stage.
struct request_form joint_awaits(struct joint *joint);

// The stage after the data has moved.
void collective_conclude(struct joint *joint);

// Whether the ranks' accesses are so interleaved that exchanging data pays.
bool exchange_is_worthwhile(const struct survey *survey);
// The first stage of that exchange.
void exchange_begin(struct joint *joint);
