// A collective access in progress. It is a task that goes from stage to stage, each of which starts
// some transfers and names the stage that follows them.
#pragma once

#include "comm/failure.h"
#include "core/progress.h"
#include "io/access.h"

// What each rank tells all others of its access. Of the hints, those of rank 0 count.
struct survey {
    int64_t start, end; // in the file
    int64_t bytes, runs;
    int64_t buffer_size, aggregators; // no aggregators if this rank must go alone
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
    uint64_t turn;
    struct access access;
    struct survey own, *surveys;
    struct exchange *exchange;
    void (*next)(struct joint *joint); // NULL at the end
    struct pending_set awaited;
    struct failure failure;
    int first_to_fail;
};

// Room for one more request. If it is left NULL, there is nothing to wait for.
struct pending *pending_add(struct pending_set *set);

// The stage after the data has moved.
void collective_conclude(struct joint *joint);

// Whether the ranks' accesses are so interleaved that exchanging data pays.
bool exchange_is_worthwhile(const struct survey *surveys, int size);
// The first stage of that exchange.
void exchange_begin(struct joint *joint);
