// A collective access in progress: a task that runs in stages. Each stage starts some requests and
// sets the next stage, which runs when all of them are complete. Private to this folder.
#pragma once

#include "comm/failure.h"
#include "core/progress.h"
#include "io/access.h"
#include "io/range_locks.h"

// The accesses of all ranks, reduced with MPI_SUM and with MPI_MAX.
struct access_summary {
    struct {
        double active_ranks, bytes, runs, extents; // doubles, so that no sum overflows
    } sum;
    struct {
        int64_t negated_start, end;
        int64_t must_be_independent;
        int64_t split_stripe; // the stripe unit, if a write has runs that start inside a stripe
        int64_t domain_size, aggregators; // rank 0's hints, since the other ranks give 0
    } max;
};

struct pending {
    struct request *request;
    int64_t *received; // receives the length of the message, unless NULL
};

struct pending_set {
    struct io_buffer buffer;
    int64_t count, finished;
};

struct collective_io {
    struct task task;
    bool is_in_background;
    struct request *request;
    struct list link; // in the file's queue
    struct access access;
    struct bounds bounds;
    struct access_summary summary; // of this rank only, until the first stage has reduced it
    struct exchange *exchange;
    struct range_claim claim;
    void (*next)(struct collective_io *io); // the next stage; NULL after the last
    struct pending_set awaited;
    struct failure failure;
    int first_to_fail; // the lowest rank with an error, or the communicator's size
};

// Adds an entry to the set. An entry whose request stays NULL counts as complete.
struct pending *pending_add(struct pending_set *set);

// The last argument for a collective call that makes it nonblocking. The next stage waits for it.
struct request_form as_awaited(struct collective_io *io);

// The stage that follows the data transfer: the ranks agree on the error.
void collective_agree_on_error(struct collective_io *io);

// Whether the ranks' accesses are interleaved finely enough for two-phase I/O to be faster.
bool two_phase_is_worthwhile(const struct access_summary *summary);
// The first stage of two-phase I/O.
void two_phase_begin(struct collective_io *io);
