// The one engine behind the blocking, nonblocking and persistent forms of a collective.
//
// A schedule is a list of steps, taken in order. Sends and receives only begin when their turn
// comes, and end by the next fence; other steps are done on the spot. So put a fence between a
// transfer and any step that needs it to be over. The end of the schedule is a fence.
//
//     struct schedule schedule;
//     schedule_begin(&schedule, comm);
//     schedule_receive(&schedule, ...);
//     return schedule_launch(&schedule, form);
//
// Adding a step cannot fail: lack of memory is remembered, and reported by schedule_launch.
#pragma once

#include "core/request.h"
#include "type/op.h"

struct schedule {
    struct comm *comm;
    struct comm *on; // whose ranks the next steps name; may be set to an intercommunicator's `local`
    struct step *steps;
    int64_t count, capacity;
    struct schedule_memory *memory;
    bool out_of_memory;
};

static inline void schedule_begin(struct schedule *schedule, struct comm *comm)
{
    *schedule = (struct schedule){.comm = comm, .on = comm};
}

// Messages between two ranks match in the order of their steps. MPI_PROC_NULL is allowed.
void schedule_send(struct schedule *schedule, const void *buffer, int64_t count,
                   struct datatype *type, int dest);
void schedule_receive(struct schedule *schedule, void *buffer, int64_t count, struct datatype *type,
                      int source);
void schedule_fence(struct schedule *schedule);

void schedule_copy(struct schedule *schedule, void *to, int64_t to_count, struct datatype *to_type,
                   const void *from, int64_t from_count, struct datatype *from_type);
// out = left op right, where `out` may be `right`.
void schedule_combine(struct schedule *schedule, struct op *op, const void *left, const void *right,
                      void *out, int64_t count, struct datatype *type);
// Fences, then calls the function, which must not wait. If it or any other step fails, the schedule
// still runs to its end, so that no other rank hangs; the first error is its outcome.
void schedule_call(struct schedule *schedule, int (*function)(void *argument), void *argument);

// Memory that lives as long as the schedule, and is not zeroed; NULL if there is none.
void *schedule_allocate(struct schedule *schedule, int64_t bytes);
// The same, laid out as a buffer for so many items.
void *schedule_buffer(struct schedule *schedule, int64_t count, const struct datatype *type);

// Runs the schedule, or hands it to a request, and in any case takes it over. A request retains the
// communicator, datatypes and operations. All ranks launch their schedules in the same order.
int schedule_launch(struct schedule *schedule, struct request_form form);
