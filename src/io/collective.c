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

struct request_form joint_awaits(struct joint *joint)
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

static void combine(struct joint *joint, void *numbers, size_t bytes, MPI_Datatype type, MPI_Op op)
{
    struct datatype *number = predefined(type);
    failure_note(&joint->failure,
                 lu_allreduce(MPI_IN_PLACE, numbers, (int64_t)bytes / number->size, number,
                              predefined(op), comm_of(joint), joint_awaits(joint)));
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
    failure_note(&joint->failure, schedule_launch(&schedule, joint_awaits(joint)));
}

void collective_conclude(struct joint *joint)
{
    struct comm *comm = comm_of(joint);
    joint->first_to_fail = joint->failure.class ? comm->rank : comm->size;
    joint->next = spread_failure;
    combine(joint, &joint->first_to_fail, sizeof(int), MPI_INT, MPI_MIN);
}

static void send_claim(struct joint *joint, void (*next)(struct joint *joint))
{
    struct request *sent = NULL, *granted = NULL;
    failure_note(&joint->failure,
                 range_locks_ask(joint->access.file, &joint->claim, &sent, &granted));
    pending_add(&joint->awaited)->request = sent;
    pending_add(&joint->awaited)->request = granted;
    joint->next = next;
}

static void move_claimed_data(struct joint *joint)
{
    failure_note(&joint->failure, access_move(&joint->access));
    joint->claim.releases = true;
    send_claim(joint, collective_conclude);
}

static void move_data(struct joint *joint)
{
    struct access *access = &joint->access;
    if (exchange_is_worthwhile(&joint->survey)) {
        joint->next = exchange_begin;
    } else if (access_needs_claim(access)) {
        joint->claim =
            range_claim_of(joint->bounds.start, joint->bounds.end, access_writes(access));
        send_claim(joint, move_claimed_data);
    } else {
        failure_note(&joint->failure, access_move(access));
        joint->next = collective_conclude;
    }
}

static int64_t count_runs(const struct access *access, struct bounds bounds)
{
    const struct datatype *tile = access->file->view.tile;
    const int64_t bytes = access->stream.bytes;
    if (bounds.end - bounds.start <= bytes)
        return bytes > 0;
    const int64_t runs_in_tile = tile->layout.count * piece_runs_per_copy(&tile->layout);
    return 1 + bytes / max64(tile->size / runs_in_tile, 1);
}

static int64_t find_split_stripe(const struct access *access, struct bounds bounds)
{
    const int64_t unit = access->file->hints.striping.unit, bytes = access->stream.bytes;
    if (!unit || !bytes || !access_writes(access))
        return 0;
    const int64_t runs = count_runs(access, bounds);
    return bounds.start % unit || (runs > 1 && bytes % unit) || bytes / unit + 1 < runs ? unit : 0;
}

static struct survey survey_of(const struct access *access, struct bounds bounds)
{
    const struct file *file = access->file;
    const int64_t bytes = access->stream.bytes;
    const bool is_first = file->comm->rank == 0;
    return (struct survey){
        .sum = {bytes > 0, (double)bytes, (double)count_runs(access, bounds),
                (double)(bounds.end - bounds.start)},
        .most = {.negated_start = bytes ? -bounds.start : -INT64_MAX,
                 .end = bytes ? bounds.end : 0,
                 // The bounds of a view that is not orderly reach past any window too.
                 .must_go_alone = file->atomic || bounds.end > INT64_MAX / 2,
                 .split_stripe = find_split_stripe(access, bounds),
                 .window_size = is_first ? hints_window_size(&file->hints) : 0,
                 .aggregators = is_first ? file->hints.aggregators : 0}};
}

static void take_survey(struct joint *joint)
{
    struct survey *survey = &joint->survey;
    joint->next = move_data;
    combine(joint, &survey->sum, sizeof survey->sum, MPI_DOUBLE, MPI_SUM);
    combine(joint, &survey->most, sizeof survey->most, MPI_INT64_T, MPI_MAX);
}

// Returns whether it is the first.
static bool join_queue(struct joint *joint)
{
    struct file *file = joint->access.file;
    lock_acquire(&file->collectives_lock);
    const bool is_first = list_is_empty(&file->collectives);
    list_append(&file->collectives, &joint->link);
    lock_release(&file->collectives_lock);
    return is_first;
}

static void leave_queue(struct joint *joint)
{
    struct file *file = joint->access.file;
    lock_acquire(&file->collectives_lock);
    list_remove(&joint->link);
    struct list *next = list_is_empty(&file->collectives) ? NULL : file->collectives.next;
    lock_release(&file->collectives_lock);
    if (next)
        task_start(file->comm, &container_of(next, struct joint, link)->task);
    // Pairs with the acquire in all_have_ended.
    atomic_fetch_add_explicit(&file->collectives_ended, 1, memory_order_release);
}

static void complete(struct joint *joint)
{
    struct access *access = &joint->access;
    if (joint->failure.class)
        access->stream.done = 0;
    status_set_bytes(&joint->request->status, access->stream.done);
    access_end(access);
    object_release(access->stream.type);
    leave_queue(joint);
    request_complete(joint->request);
}

static enum task_result advance(struct task *task)
{
    struct joint *joint = container_of(task, struct joint, task);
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
    struct joint *joint = malloc(sizeof *joint);
    struct request *made = joint ? request_create(&type, file) : NULL;
    if (!made) {
        free(joint);
        return error_no_memory();
    }
    *joint = (struct joint){
        .task.advance = advance, .request = made, .access = *access, .next = take_survey};
    access_bounds(access, &joint->bounds.start, &joint->bounds.end);
    joint->survey = survey_of(access, joint->bounds);
    object_retain(access->stream.type);
    failure_note(&joint->failure, error);
    made->state = joint;
    *request = made;
    file->collectives_begun++;
    if (join_queue(joint) && advance(&joint->task) != TASK_DONE)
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
