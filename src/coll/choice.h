// Which algorithm the user asks for, and telling tools which one ran.
#pragma once

#include "coll/schedule.h"

// Up to this many ranks, each may deal with every other; beyond it, trees keep that number small.
enum { FEW_RANKS = 8 };
// Larger messages do better to be under way together than one after the other.
enum { STEPWISE_BYTES = 4 << 10 };

// 0 leaves the choice to the library, as its own calls and those on intercommunicators always do.
static inline int algorithm_wanted(const struct comm *comm, enum collective which,
                                   struct request_form form)
{
    if (form.kind == FORM_INTERNAL || comm_is_inter(comm))
        return 0;
    return collective_wanted(&comm->tuning, which);
}

static inline struct collective_run run_of(const struct comm *comm, enum collective which,
                                           int algorithm, int64_t bytes)
{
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

static inline struct collective_run run_begun(struct comm *comm, struct request_form form,
                                              struct collective_run run)
{
    if (form.kind == FORM_INTERNAL)
        run.algorithm = 0;
    run_begin(comm, &run);
    return run;
}

// For a collective with no schedule: the rest of the block is its run.
#define RUNNING(comm, form, which, algorithm, bytes)                                 \
    const struct collective_run running_ __attribute__((cleanup(run_end), unused)) = \
        run_begun(comm, form, run_of(comm, which, algorithm, bytes))

static inline int launch_collective(struct schedule *schedule, struct request_form form,
                                    enum collective which, int algorithm, int64_t bytes)
{
    schedule->run = run_of(schedule->comm, which, algorithm, bytes);
    return schedule_launch(schedule, form);
}

// Begins a schedule whose messages flow one way, along a tree or a chain. End it with
// schedule_launch. `may_step` says whether it could take its steps one by one, if it is small.
static always_inline void begin_one_way(struct schedule *schedule, struct comm *comm,
                                        struct request_form form, struct collective_run run,
                                        bool may_step)
{
    schedule_begin(schedule, comm);
    schedule->run = run;
    if (form.kind == FORM_BLOCKING && may_step && run.bytes <= STEPWISE_BYTES &&
        !comm_is_inter(comm))
        schedule_go_stepwise(schedule);
}
