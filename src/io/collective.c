// The course of a collective access: survey all ranks, move the data, agree on the outcome.
#include "io/collective.h"

#include "coll/coll.h"
#include "coll/coll_api.h"
#include "object/scoped.h"
#include "object/status.h"

static struct comm *comm_of(const struct joint *joint)
{
    return joint->access.file->comm;
}

struct pending *pending_add(struct pending_set *set)
{
    struct pending *all = room_reserve(&set->room, (set->count + 1) * sizeof *all);
    all[set->count] = (struct pending){0};
    return &all[set->count++];
}

static struct request_form awaited(struct joint *joint)
{
    return (struct request_form){FORM_NONBLOCKING, &pending_add(&joint->awaited)->request};
}

static bool finish_awaited(struct joint *joint)
{
    struct pending_set *set = &joint->awaited;
    for (; set->finished < set->count; set->finished++) {
        struct pending *pending = (struct pending *)set->room.bytes + set->finished;
        if (pending->request && !request_is_complete(pending->request))
            return false;
        MPI_Status status = {0};
        failure_note(&joint->failure, request_finish(&pending->request, &status));
        if (pending->received)
            *pending->received = status_bytes(&status);
    }
    set->count = set->finished = 0;
    return true;
}

static void spread_failure(struct joint *joint)
{
    struct comm *comm = comm_of(joint);
    joint->next = NULL;
    if (joint->first_to_fail == comm->size)
        return;
    struct schedule schedule;
    schedule_begin(&schedule, comm);
    coll_plan_bcast(&schedule, &joint->failure, sizeof joint->failure, joint->first_to_fail);
    failure_note(&joint->failure, schedule_launch(&schedule, awaited(joint)));
}

void collective_conclude(struct joint *joint)
{
    struct comm *comm = comm_of(joint);
    joint->first_to_fail = joint->failure.class ? comm->rank : comm->size;
    joint->next = spread_failure;
    failure_note(&joint->failure,
                 lu_allreduce(MPI_IN_PLACE, &joint->first_to_fail, 1, predefined(MPI_INT),
                              predefined(MPI_MIN), comm, awaited(joint)));
}

static void move_data(struct joint *joint)
{
    if (exchange_is_worthwhile(joint->surveys, comm_of(joint)->size)) {
        joint->next = exchange_begin;
    } else {
        failure_note(&joint->failure, access_alone(&joint->access));
        joint->next = collective_conclude;
    }
}

static void take_survey(struct joint *joint)
{
    struct datatype *byte = predefined(MPI_BYTE);
    joint->next = move_data;
    failure_note(&joint->failure,
                 lu_allgather(&joint->own, sizeof(struct survey), byte, joint->surveys,
                              sizeof(struct survey), byte, comm_of(joint), awaited(joint)));
}

static struct survey survey_of(const struct access *access)
{
    const struct file *file = access->file;
    const struct datatype *tile = file->view.tile;
    struct survey survey = {.bytes = access->stream.bytes,
                            .runs = access->stream.bytes > 0,
                            .buffer_size = file->hints.buffer_size,
                            .aggregators = file->hints.aggregators};
    access_bounds(access, &survey.start, &survey.end);
    if (survey.end - survey.start > survey.bytes) {
        const int64_t runs_in_tile = tile->layout.count * piece_runs_per_copy(&tile->layout);
        survey.runs += survey.bytes / max64(tile->size / runs_in_tile, 1);
    }
    // The bounds of a view that is not orderly reach past any window too.
    if (file->atomic || survey.end > INT64_MAX / 2)
        survey.aggregators = 0;
    return survey;
}

static void complete(struct joint *joint)
{
    struct access *access = &joint->access;
    if (joint->failure.class)
        access->stream.done = 0;
    status_set_bytes(&joint->request->status, access->stream.done);
    access_end(access);
    object_release(access->stream.type);
    // Pairs with the acquires in advance and all_have_ended.
    store_release(&access->file->collectives_ended, joint->turn + 1);
    request_complete(joint->request);
}

static enum task_result advance(struct task *task)
{
    struct joint *joint = container_of(task, struct joint, task);
    if (load_acquire(&joint->access.file->collectives_ended) != joint->turn)
        return TASK_IDLE;
    enum task_result result = TASK_IDLE;
    for (; finish_awaited(joint); result = TASK_MOVED) {
        if (!joint->next) {
            complete(joint);
            return TASK_DONE;
        }
        joint->next(joint);
    }
    return result;
}

static int outcome(struct request *request)
{
    const struct joint *joint = request->state;
    const int rank = joint->first_to_fail;
    const struct comm *comm = comm_of(joint);
    return failure_raise(&joint->failure, rank == comm->rank || rank == comm->size ? -1 : rank);
}

static int release(struct request *request)
{
    struct joint *joint = request->state;
    free(joint->awaited.room.bytes);
    free(joint);
    return MPI_SUCCESS;
}

int collective_start(const struct access *access, int error, struct request **request)
{
    static const struct request_type type = {.name = "a collective file access",
                                             .outcome = outcome,
                                             .free = release,
                                             .must_be_waited_for = true};
    struct file *file = access->file;
    struct joint *joint = malloc(sizeof *joint + file->comm->size * sizeof(struct survey));
    struct request *made = joint ? request_create(&type, file) : NULL;
    if (!made) {
        free(joint);
        return error_no_memory();
    }
    *joint = (struct joint){.task.advance = advance,
                            .request = made,
                            .turn = file->collectives_begun++,
                            .access = *access,
                            .own = survey_of(access),
                            .surveys = (struct survey *)(joint + 1),
                            .next = take_survey};
    object_retain(access->stream.type);
    failure_note(&joint->failure, error);
    made->state = joint;
    *request = made;
    if (advance(&joint->task) != TASK_DONE)
        task_start(file->comm, &joint->task);
    return MPI_SUCCESS;
}

static bool all_have_ended(void *argument)
{
    struct file *file = argument;
    return load_acquire(&file->collectives_ended) == file->collectives_begun;
}

void collectives_await(struct file *file)
{
    if (!all_have_ended(file))
        wait_until(&(struct wait){.is_over = all_have_ended,
                                  .argument = file,
                                  .comm = file->comm,
                                  .peer = MPI_ANY_SOURCE,
                                  .tag = MPI_ANY_TAG});
}
