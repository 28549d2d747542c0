// Running a schedule: on the spot, or as a task behind a request.
#include "coll/choice.h"
#include "core/p2p.h"
#include "core/progress.h"
#include "object/status.h"

#include <limits.h>
#include <stdlib.h>

// Ranks launch in the same order, so a count tells schedules apart. A persistent one keeps its tag
// for good, and so has a range of its own.
enum { TAGS = 1 << 29 };

// Messages within the local group take negative tags, as its own collectives use the others.
static int start_transfer(const struct schedule *schedule, struct step *step)
{
    struct comm *comm = step->is_local ? schedule->comm->local : schedule->comm;
    const int tag = step->is_local ? INT_MIN + schedule->tag : schedule->tag;
    const struct block block = step->block;
    step->request = NULL;
    if (step->kind == STEP_SEND)
        return p2p_isend(comm, TRAFFIC_COLLECTIVE, block.start, block.count, block.type, step->peer,
                         tag, &step->request);
    return p2p_irecv(comm, TRAFFIC_COLLECTIVE, block.start, block.count, block.type, step->peer,
                     tag, &step->request);
}

static int take_step(const struct schedule *schedule, struct step *step)
{
    const struct block block = step->block;
    switch (step->kind) {
    case STEP_SEND:
    case STEP_RECEIVE:
        return start_transfer(schedule, step);
    case STEP_COPY:
        return block_copy(block, step->from, schedule->comm->rank);
    case STEP_COMBINE:
        op_combine(step->op, step->left, step->right, block.start, block.count, block.type);
        return MPI_SUCCESS;
    case STEP_CALL:
        return step->function(step->argument);
    default:
        return MPI_SUCCESS;
    }
}

// These return the transfer that holds the schedule up, or NULL.

static struct request *settle(struct schedule *schedule)
{
    for (; schedule->settled < schedule->taken; schedule->settled++) {
        struct step *step = &schedule->steps[schedule->settled];
        if (step->kind > STEP_RECEIVE || !step->request)
            continue;
        if (!request_is_complete(step->request))
            return step->request;
        const bool is_short =
            step->is_operand && status_bytes(&step->request->status) < block_bytes(step->block);
        schedule_note_error(schedule, request_finish(&step->request, NULL));
        schedule_note_error(schedule, unlikely(is_short) ? operands_disagree() : MPI_SUCCESS);
    }
    return NULL;
}

static struct request *advance(struct schedule *schedule)
{
    for (; schedule->taken < schedule->count; schedule->taken++) {
        struct step *step = &schedule->steps[schedule->taken];
        struct request *awaited = step->kind >= STEP_FENCE ? settle(schedule) : NULL;
        if (awaited)
            return awaited;
        schedule_note_error(schedule, take_step(schedule, step));
    }
    return settle(schedule);
}

static void begin_round(struct schedule *schedule)
{
    schedule->taken = schedule->settled = 0;
    schedule->error = MPI_SUCCESS;
    run_begin(schedule->comm, &schedule->run);
}

static int end_here(struct schedule *schedule)
{
    run_end(&schedule->run);
    schedule_discard(schedule);
    if (unlikely(schedule->error))
        error_blame(schedule->comm); // not the local side, whose receive may have failed
    return schedule->error;
}

static int run_here(struct schedule *schedule)
{
    begin_round(schedule);
    for (struct request *awaited; (awaited = advance(schedule));)
        request_await(awaited);
    return end_here(schedule);
}

static void take_tag(struct schedule *schedule, bool persistent)
{
    schedule->tag = (int)(schedule->comm->schedules_run[persistent]++ % TAGS) + persistent * TAGS;
}

void schedule_go_stepwise(struct schedule *schedule)
{
    schedule->is_stepwise = true;
    take_tag(schedule, false);
    begin_round(schedule);
}

void stepwise_send(struct schedule *schedule, const void *buffer, int64_t count,
                   struct datatype *type, int dest)
{
    if (likely(!schedule->out_of_memory))
        schedule_note_error(schedule, p2p_send(schedule->comm, TRAFFIC_COLLECTIVE, buffer, count,
                                               type, dest, schedule->tag));
}

void stepwise_receive(struct schedule *schedule, void *buffer, int64_t count, struct datatype *type,
                      int source, bool is_operand)
{
    MPI_Status status;
    if (unlikely(schedule->out_of_memory))
        return;
    schedule_note_error(schedule, p2p_recv(schedule->comm, TRAFFIC_COLLECTIVE, buffer, count, type,
                                           source, schedule->tag, is_operand ? &status : NULL));
    if (is_operand && unlikely(status_bytes(&status) < count * type->size))
        schedule_note_error(schedule, operands_disagree());
}

struct background {
    struct task task;
    struct request *request;
    char *error_text; // the thread that meets an error need not be the one that reports it
    struct schedule schedule;
};

// The call that lends its thread has nothing to do with our errors.
static struct request *advance_aside(struct background *work)
{
    struct thread *thread = thread_self();
    struct object *blamed = thread->call ? thread->call->blamed : NULL;
    struct request *awaited = advance(&work->schedule);
    if (unlikely(work->schedule.error) && !work->error_text)
        work->error_text = strdup(error_cause());
    if (thread->call)
        thread->call->blamed = blamed;
    return awaited;
}

static enum task_result advance_task(struct task *task)
{
    struct background *work = container_of(task, struct background, task);
    struct request *awaited = advance_aside(work);
    if (awaited) {
        task_start_after(awaited, task);
    } else {
        run_end(&work->schedule.run);
        request_complete(work->request);
    }
    return TASK_DONE;
}

static int start_background(struct request *request)
{
    struct background *work = request->state;
    free(work->error_text);
    work->error_text = NULL;
    begin_round(&work->schedule);
    advance_task(&work->task);
    return MPI_SUCCESS;
}

static int background_outcome(struct request *request)
{
    const struct background *work = request->state;
    const int error = work->schedule.error;
    return error && work->error_text ? error_set(error, "%s", work->error_text) : error;
}

static void for_each_object(const struct schedule *schedule, void (*visit)(void *object))
{
    for (int64_t i = 0; i < schedule->count; i++) {
        const struct step *step = &schedule->steps[i];
        visit(step->block.type);
        if (step->kind == STEP_COPY)
            visit(step->from.type);
        else if (step->kind == STEP_COMBINE)
            visit(step->op);
    }
}

static void retain(void *object)
{
    object_retain(object);
}

static int free_background(struct request *request)
{
    struct background *work = request->state;
    for_each_object(&work->schedule, object_release);
    schedule_discard(&work->schedule);
    free(work->error_text);
    free(work);
    return MPI_SUCCESS;
}

static const struct request_type collective_type = {.name = "a collective",
                                                    .start = start_background,
                                                    .outcome = background_outcome,
                                                    .free = free_background,
                                                    .must_be_waited_for = true};

static int give_up(struct schedule *schedule)
{
    schedule_discard(schedule);
    return error_no_memory();
}

static int hand_to_request(struct schedule *schedule, struct request_form form)
{
    // Only the steps that are in use come along.
    const int64_t inner_steps = schedule->steps == schedule->first_steps ? schedule->count : 0;
    const size_t bytes = offsetof(struct schedule, first_steps) + inner_steps * sizeof(struct step);
    struct background *work = malloc(sizeof *work);
    struct request *request = work ? request_create(&collective_type, schedule->comm) : NULL;
    if (!request) {
        free(work);
        return give_up(schedule);
    }
    work->task.advance = advance_task;
    work->request = request;
    work->error_text = NULL;
    memcpy(&work->schedule, schedule, bytes);
    if (schedule->steps == schedule->first_steps)
        work->schedule.steps = work->schedule.first_steps;
    for_each_object(schedule, retain);
    request->state = work;
    *form.request = request;
    if (form.kind != FORM_PERSISTENT)
        return start_background(request);
    request_make_persistent(request);
    return MPI_SUCCESS;
}

int schedule_launch(struct schedule *schedule, struct request_form form)
{
    if (schedule->is_stepwise) {
        schedule_note_error(schedule, schedule->out_of_memory ? error_no_memory() : MPI_SUCCESS);
        return end_here(schedule);
    }
    take_tag(schedule, form.kind == FORM_PERSISTENT);
    if (unlikely(schedule->out_of_memory))
        return give_up(schedule);
    if (form.kind == FORM_INTERNAL)
        schedule->run.algorithm = 0;
    return form.request ? hand_to_request(schedule, form) : run_here(schedule);
}
