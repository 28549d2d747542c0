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
// A blocking collective in which no two ranks wait for each other may instead take each step to its
// end as it is added: see schedule_go_stepwise.
//
// Adding a step cannot fail: lack of memory is remembered, and reported by schedule_launch.
#pragma once

#include "coll/blocks.h"
#include "core/request.h"
#include "datatype/op.h"

struct step {
    enum { STEP_SEND, STEP_RECEIVE, STEP_COPY, STEP_COMBINE, STEP_FENCE, STEP_CALL } kind;
    bool is_local;   // its peer is in an intercommunicator's local group
    bool is_operand; // a shorter message would leave garbage to be combined
    struct block block;
    union {
        struct {
            int peer;
            struct request *request; // while it is under way
        };
        struct block from;
        struct {
            struct op *op;
            const void *left, *right;
        };
        struct {
            int (*function)(void *argument);
            void *argument;
        };
    };
};

struct schedule {
    struct comm *comm;
    struct comm *on; // whose ranks the next steps name: `comm`, or an intercommunicator's `local`
    const int *team; // if set, `on` is only a shape, and these are its ranks in `comm`
    struct step *steps;
    int64_t count, capacity;
    struct schedule_memory *memory;
    bool out_of_memory, is_stepwise;
    struct collective_run run; // what tools hear of it; nothing while its algorithm is 0

    int tag, error;
    int64_t taken, settled; // steps that have begun, and that are known to be over

    // Most schedules need no more than this, and so no call of malloc.
    struct step first_steps[16];
};

static inline void schedule_begin(struct schedule *schedule, struct comm *comm)
{
    schedule->comm = schedule->on = comm;
    schedule->team = NULL;
    schedule->steps = schedule->first_steps;
    schedule->count = 0;
    schedule->capacity = length_of(schedule->first_steps);
    schedule->memory = NULL;
    schedule->out_of_memory = schedule->is_stepwise = false;
    schedule->run.algorithm = 0;
}

// Call it before the first step, with `run` set. No step is then kept, which saves a small
// collective up to a quarter of its time.
void schedule_go_stepwise(struct schedule *schedule);
void stepwise_send(struct schedule *schedule, const void *buffer, int64_t count,
                   struct datatype *type, int dest);
void stepwise_receive(struct schedule *schedule, void *buffer, int64_t count, struct datatype *type,
                      int source, bool is_operand);

static inline void schedule_note_error(struct schedule *schedule, int error)
{
    if (unlikely(error) && !schedule->error)
        schedule->error = error;
}

bool schedule_grow(struct schedule *schedule) rarely_called;

// These are inline, since a block that is passed on through memory stalls the processor.

// A schedule that has run out of memory is never launched, so any step will do to write on.
static always_inline struct step *schedule_add(struct schedule *schedule, int kind,
                                               struct block block)
{
    if (unlikely(schedule->count == schedule->capacity) && !schedule_grow(schedule))
        schedule->count--;
    struct step *step = &schedule->steps[schedule->count++];
    step->kind = kind;
    step->block = block;
    return step;
}

static always_inline void schedule_transfer(struct schedule *schedule, int kind, struct block block,
                                            int peer, bool is_operand)
{
    if (peer == MPI_PROC_NULL)
        return;
    if (schedule->is_stepwise && kind == STEP_SEND) {
        stepwise_send(schedule, block.start, block.count, block.type, peer);
    } else if (schedule->is_stepwise) {
        stepwise_receive(schedule, block.start, block.count, block.type, peer, is_operand);
    } else {
        struct step *step = schedule_add(schedule, kind, block);
        step->is_local = schedule->on != schedule->comm && !schedule->team;
        step->is_operand = is_operand;
        step->peer = schedule->team ? schedule->team[peer] : peer;
    }
}

// Messages between two ranks match in the order of their steps. MPI_PROC_NULL is allowed.
static always_inline void schedule_send(struct schedule *schedule, const void *buffer,
                                        int64_t count, struct datatype *type, int dest)
{
    schedule_transfer(schedule, STEP_SEND, block_at(buffer, count, type), dest, false);
}

static always_inline void schedule_receive(struct schedule *schedule, void *buffer, int64_t count,
                                           struct datatype *type, int source)
{
    schedule_transfer(schedule, STEP_RECEIVE, block_at(buffer, count, type), source, false);
}

// The same for blocks, where both sides know that an empty one needs no message.
static always_inline void schedule_send_block(struct schedule *schedule, struct block block,
                                              int dest)
{
    if (block_bytes(block))
        schedule_transfer(schedule, STEP_SEND, block, dest, false);
}

static always_inline void schedule_receive_block(struct schedule *schedule, struct block block,
                                                 int source)
{
    if (block_bytes(block))
        schedule_transfer(schedule, STEP_RECEIVE, block, source, false);
}

static always_inline void schedule_receive_operand(struct schedule *schedule, struct block block,
                                                   int source)
{
    if (block_bytes(block))
        schedule_transfer(schedule, STEP_RECEIVE, block, source, true);
}

static always_inline void schedule_fence(struct schedule *schedule)
{
    if (schedule->count && schedule->steps[schedule->count - 1].kind != STEP_FENCE)
        schedule_add(schedule, STEP_FENCE, (struct block){0});
}

static always_inline void schedule_copy_block(struct schedule *schedule, struct block to,
                                              struct block from)
{
    if (!block_bytes(from) || (to.start == from.start && to.type == from.type))
        return;
    if (!schedule->is_stepwise)
        schedule_add(schedule, STEP_COPY, to)->from = from;
    else if (likely(!schedule->out_of_memory))
        schedule_note_error(schedule, block_copy(to, from, schedule->comm->rank));
}

// Fills a block from packed bytes, and returns their end. Blocks that follow each other share a
// step.
char *schedule_unpack(struct schedule *schedule, struct block to, char *packed);

// out = left op right, where `out` may be `right`, and for a predefined operation `left`.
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
// Frees a schedule that is not running. Launching one sees to this.
void schedule_discard(struct schedule *schedule);
