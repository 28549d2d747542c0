// MPI_Scan and MPI_Exscan. In each step a rank passes on its value over the ranks up to itself:
// along a chain, or so that each doubles how far back its own reaches.
#include "coll/coll_api.h"
#include "coll/order.h"
#include "coll/plans.h"
#include "coll/staged.h"

struct scanning {
    struct schedule *schedule;
    const struct reduction *reduction;
    const void *through_us; // the value that we pass on
    void *incoming, *spare;
};

static struct block items(const struct scanning *scan, const void *start)
{
    return block_at(start, scan->reduction->count, scan->reduction->type);
}

static void *lazy_buffer(const struct scanning *scan, void **buffer)
{
    if (!*buffer)
        *buffer = schedule_buffer(scan->schedule, scan->reduction->count, scan->reduction->type);
    return *buffer;
}

static void combine(const struct scanning *scan, const void *left, const void *right, void *out)
{
    const struct reduction *reduction = scan->reduction;
    schedule_combine(scan->schedule, reduction->op, left, right, out, reduction->count,
                     reduction->type);
}

// Returns whether anything comes in, at `to`.
static bool plan_step(struct scanning *scan, int distance, void **to)
{
    const struct comm *comm = scan->schedule->comm;
    if (comm->rank + distance < comm->size)
        schedule_send_block(scan->schedule, items(scan, scan->through_us), comm->rank + distance);
    if (comm->rank < distance)
        return false;
    schedule_receive_operand(scan->schedule,
                             items(scan, to ? lazy_buffer(scan, to) : scan->reduction->result),
                             comm->rank - distance);
    schedule_fence(scan->schedule);
    return true;
}

// Among few ranks, one message for each is quicker than fewer steps.
static void plan_chain(struct scanning *scan)
{
    struct schedule *schedule = scan->schedule;
    const struct reduction *reduction = scan->reduction;
    const int rank = schedule->comm->rank;
    if (rank > 0) {
        const bool lands_in_result =
            reduction->own != reduction->result && reduction->op->operation != OP_USER;
        void *incoming = lands_in_result ? reduction->result : lazy_buffer(scan, &scan->incoming);
        schedule_receive_operand(schedule, items(scan, incoming), rank - 1);
        schedule_fence(schedule);
        combine(scan, incoming, reduction->own, reduction->result);
        scan->through_us = reduction->result;
    }
    if (rank + 1 < schedule->comm->size)
        schedule_send_block(schedule, items(scan, scan->through_us), rank + 1);
    schedule_copy_block(schedule, items(scan, reduction->result), items(scan, scan->through_us));
}

static void plan_scan(struct scanning *scan)
{
    void *result = scan->reduction->result;
    for (int distance = 1; distance < scan->schedule->comm->size; distance *= 2) {
        if (plan_step(scan, distance, &scan->incoming)) {
            combine(scan, scan->incoming, scan->through_us, result);
            scan->through_us = result;
        }
    }
    schedule_copy_block(scan->schedule, items(scan, result), items(scan, scan->through_us));
}

static void plan_exscan(struct scanning *scan)
{
    const struct comm *comm = scan->schedule->comm;
    void *result = scan->reduction->result;
    for (int distance = 1; distance < comm->size; distance *= 2) {
        const bool lands_in_result = distance == 1 && scan->through_us != result;
        if (!plan_step(scan, distance, lands_in_result ? NULL : &scan->incoming))
            continue;
        const void *incoming = lands_in_result ? result : scan->incoming;
        if (comm->rank + 2 * (int64_t)distance < comm->size) {
            combine(scan, incoming, scan->through_us, lazy_buffer(scan, &scan->spare));
            scan->through_us = scan->spare;
        }
        if (distance == 1)
            schedule_copy_block(scan->schedule, items(scan, result), items(scan, incoming));
        else
            combine(scan, incoming, result, result);
    }
}

static int run(struct reduction reduction, struct comm *comm, struct request_form form,
               enum collective which)
{
    const bool exclusive = which == COLLECTIVE_exscan;
    TRY(reduction_settle(&reduction, comm, true));
    const int64_t bytes = reduction_bytes(&reduction);
    const int wanted = algorithm_wanted(comm, which, form);
    const bool sliced = wanted ? wanted == SCAN_SLICES : bytes > setting(scan_slices_above);
    struct board *board = sliced && !exclusive && suits_a_board(&reduction, comm)
                              ? board_for(comm, form, bytes, wanted)
                              : NULL;
    if (board) {
        RUNNING(comm, form, which, SCAN_SLICES, bytes);
        return staged_reduce_in_slices(board, &reduction, EACH_ITS_PREFIX);
    }
    struct schedule schedule;
    const int algorithm = exclusive ? (int)EXSCAN_DOUBLING : SCAN_MESSAGES;
    begin_one_way(&schedule, comm, form, run_of(comm, which, algorithm, bytes), true);
    struct scanning scan = {
        .schedule = &schedule, .reduction = &reduction, .through_us = reduction.own};
    if (exclusive)
        plan_exscan(&scan);
    else if (scan_is_chained(comm->size))
        plan_chain(&scan);
    else
        plan_scan(&scan);
    return schedule_launch(&schedule, form);
}

int lu_scan(const void *sendbuf, void *recvbuf, int64_t count, struct datatype *datatype,
            struct op *op, struct comm *comm, struct request_form form)
{
    return run((struct reduction){sendbuf, recvbuf, count, datatype, op}, comm, form,
               COLLECTIVE_scan);
}

int lu_exscan(const void *sendbuf, void *recvbuf, int64_t count, struct datatype *datatype,
              struct op *op, struct comm *comm, struct request_form form)
{
    return run((struct reduction){sendbuf, recvbuf, count, datatype, op}, comm, form,
               COLLECTIVE_exscan);
}
