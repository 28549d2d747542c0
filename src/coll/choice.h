// Finds which algorithm the user asked for, and tells tools and the log which one runs.
#pragma once

#include "coll/schedule.h"
#include "common/log.h"

// Up to this many ranks, each may exchange data with every other. More ranks use trees.
enum { FEW_RANKS = 8 };
// The size limit for schedule_go_stepwise. Larger messages gain from being in flight together.
enum { STEPWISE_BYTES = 4 << 10 };

// 0 lets the library choose, as it always does for its own calls and on intercommunicators.
static inline int algorithm_wanted(const struct comm *comm, enum collective which,
                                   struct request_form form)
{
    if (form.kind == FORM_INTERNAL || comm_is_inter(comm))
        return 0;
    return collective_wanted(&comm->tuning, which);
}

// Logs the algorithm and the reason for it, the first time that it runs on the communicator.
void choice_log(struct comm *comm, struct request_form form, enum collective which, int algorithm,
                int64_t bytes) rarely_called;

// Describes a call whose algorithm is chosen. Internal calls are hidden from tools and the log.
static inline struct collective_run make_run(struct comm *comm, struct request_form form,
                                             enum collective which, int algorithm, int64_t bytes)
{
    if (form.kind == FORM_INTERNAL)
        algorithm = 0;
    else if (unlikely(log_is_on))
        choice_log(comm, form, which, algorithm, bytes);
    return (struct collective_run){
        .which = which, .algorithm = algorithm, .communicator = comm->id, .bytes = bytes};
}

static inline void run_begin(struct comm *comm, struct collective_run *run)
{
    if (run->algorithm)
        collective_begin(&comm->tuning, run);
}

static inline void run_end(const struct collective_run *run)
{
    if (run->algorithm)
        collective_end(run);
}

// For a collective with no schedule: tools see it run from here to the end of the block.
#define RUNNING(comm, form, which, algorithm, bytes)                   \
    struct collective_run running_ __attribute__((cleanup(run_end))) = \
        make_run(comm, form, which, algorithm, bytes);                 \
    run_begin(comm, &running_)

static inline int launch_collective(struct schedule *schedule, struct request_form form,
                                    enum collective which, int algorithm, int64_t bytes)
{
    schedule->run = make_run(schedule->comm, form, which, algorithm, bytes);
    return schedule_launch(schedule, form);
}

// Begins a schedule whose messages flow one way, along a tree or a chain. If `may_step`, a small
// blocking call runs stepwise. Finish with schedule_launch in either case.
static always_inline void begin_one_way(struct schedule *schedule, struct comm *comm,
                                        struct request_form form, enum collective which,
                                        int algorithm, int64_t bytes, bool may_step)
{
    schedule_begin(schedule, comm);
    schedule->run = make_run(comm, form, which, algorithm, bytes);
    if (form.kind == FORM_BLOCKING && may_step && bytes <= STEPWISE_BYTES && !comm_is_inter(comm))
        schedule_go_stepwise(schedule);
}
