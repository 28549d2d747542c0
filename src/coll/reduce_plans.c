// Reductions by messages, in the order of order.h. First each pair of ranks becomes one leaf. Then
// leaves that differ in one bit are partners, from the lowest bit up.
#include "coll/order.h"
#include "coll/plans.h"

// Large operands go a segment at a time, which bounds the spare memory and stays in the cache.
enum { SEGMENT_BYTES = 1 << 20 };

struct range {
    int64_t first, count;
};

struct folding {
    struct schedule *schedule;
    struct reduction segment;
    const void *value; // our operand, then our partial result
    void *spare[2]; // for incoming operands, and for partial results on a rank that gets no result
    int64_t most;   // items in a segment
    struct order order;
    int root, leaf;
    bool wants_result;
};

static struct block part(const struct folding *folding, const void *buffer, struct range range)
{
    struct datatype *type = folding->segment.type;
    return block_at(address_at(buffer, range.first * type->extent), range.count, type);
}

static void *spare(struct folding *folding, int which)
{
    if (!folding->spare[which])
        folding->spare[which] =
            schedule_buffer(folding->schedule, folding->most, folding->segment.type);
    return folding->spare[which];
}

static void *work(struct folding *folding)
{
    return folding->wants_result ? folding->segment.result : spare(folding, 1);
}

// The rank that acts for a leaf.
static int actor(const struct folding *folding, int leaf)
{
    const int root = folding->root;
    return root >= 0 && order_leaf(folding->order, root) == leaf
               ? root
               : order_first_rank(folding->order, leaf);
}

// Receives part of a partner's value and combines it with ours. An operation of the program can
// only overwrite its right operand.
static void absorb(struct folding *folding, int partner, struct range range)
{
    struct schedule *schedule = folding->schedule;
    struct op *op = folding->segment.op;
    const bool is_left = partner < schedule->on->rank, either = op->operation != OP_USER;
    const struct block ours = part(folding, folding->value, range);
    const struct block out = part(folding, work(folding), range);
    const bool overwrites = ours.start == out.start;
    const struct block theirs =
        !overwrites && (either || !is_left)
            ? out
            : part(folding, spare(folding, 0), (struct range){0, range.count});
    const struct block sum = overwrites && !either && !is_left ? theirs : out;
    schedule_receive_operand(schedule, theirs, partner);
    schedule_fence(schedule);
    schedule_combine(schedule, op, is_left ? theirs.start : ours.start,
                     is_left ? ours.start : theirs.start, sum.start, range.count, out.type);
    schedule_copy_block(schedule, out, sum);
    folding->value = work(folding);
}

static void send_value(struct folding *folding, int dest, struct range range)
{
    schedule_send_block(folding->schedule, part(folding, folding->value, range), dest);
}

// Whether our leaf leaves the rest to its partner, which is on the root's side.
static bool yields(const struct folding *folding, int bit)
{
    return folding->root >= 0 && (folding->leaf ^ order_leaf(folding->order, folding->root)) & bit;
}

static void fold_whole(struct folding *folding, struct range all, int bit)
{
    for (; bit < folding->order.leaves; bit *= 2) {
        const int partner = actor(folding, folding->leaf ^ bit);
        if (folding->root < 0 || yields(folding, bit))
            send_value(folding, partner, all);
        if (yields(folding, bit))
            return;
        absorb(folding, partner, all);
    }
}

// Returns through the same partners, to put the halves together again.
static void fold_halves(struct folding *folding, struct range all, int bit)
{
    if (bit == folding->order.leaves)
        return;
    const int partner = actor(folding, folding->leaf ^ bit);
    const struct range lower = {all.first, all.count / 2};
    const struct range upper = {all.first + lower.count, all.count - lower.count};
    const struct range kept = folding->leaf & bit ? upper : lower;
    const struct range given = folding->leaf & bit ? lower : upper;
    send_value(folding, partner, given);
    absorb(folding, partner, kept);
    fold_halves(folding, kept, 2 * bit);
    if (yields(folding, -2 * bit))
        return;
    if (folding->root < 0 || yields(folding, bit))
        send_value(folding, partner, kept);
    if (!yields(folding, bit))
        schedule_receive_block(folding->schedule, part(folding, folding->value, given), partner);
    schedule_fence(folding->schedule);
}

typedef void folder(struct folding *folding, struct range all, int bit);

static void fold_segment(struct folding *folding, folder *fold)
{
    struct schedule *schedule = folding->schedule;
    const struct range all = {0, folding->segment.count};
    const int rank = schedule->on->rank;
    const int mate = folding->leaf < folding->order.pairs ? rank ^ 1 : MPI_PROC_NULL;
    const struct block result = part(folding, folding->segment.result, all);
    folding->value = folding->segment.own;
    if (actor(folding, folding->leaf) != rank) {
        send_value(folding, mate, all);
        schedule_fence(schedule);
        if (folding->wants_result)
            schedule_receive_block(schedule, result, mate);
        return;
    }
    if (mate != MPI_PROC_NULL)
        absorb(folding, mate, all);
    fold(folding, all, 1);
    if (folding->wants_result)
        schedule_copy_block(schedule, result, part(folding, folding->value, all));
    if (folding->root < 0)
        schedule_send_block(schedule, result, mate);
}

static void plan_segments(struct schedule *schedule, const struct reduction *reduction, int root,
                          folder *fold)
{
    const struct comm *comm = schedule->on;
    const struct datatype *type = reduction->type;
    if (!type->size)
        return;
    const struct order order = order_of(comm->size);
    struct folding folding = {.schedule = schedule,
                              .segment = *reduction,
                              .most = reduction->count,
                              .order = order,
                              .root = root,
                              .leaf = order_leaf(order, comm->rank),
                              .wants_result = root < 0 || root == comm->rank};
    if (reduction->count * type->size > SEGMENT_BYTES)
        folding.most = max64(SEGMENT_BYTES / type->size, 1);
    for (int64_t done = 0; done < reduction->count; done += folding.most) {
        folding.segment.own = address_at(reduction->own, done * type->extent);
        folding.segment.result = address_at(reduction->result, done * type->extent);
        folding.segment.count = min64(folding.most, reduction->count - done);
        schedule_fence(schedule);
        fold_segment(&folding, fold);
    }
}

void plan_reduce_whole(struct schedule *schedule, const struct reduction *reduction, int root)
{
    plan_segments(schedule, reduction, root, fold_whole);
}

void plan_reduce_halving(struct schedule *schedule, const struct reduction *reduction, int root)
{
    plan_segments(schedule, reduction, root, fold_halves);
}

struct block plan_reduce_locally(struct schedule *schedule, const struct reduction *reduction)
{
    struct comm *comm = schedule->on;
    struct reduction local = *reduction;
    local.result = comm->rank == 0 ? schedule_buffer(schedule, local.count, local.type) : NULL;
    schedule->on = comm_is_inter(comm) ? comm->local : comm;
    plan_reduce_whole(schedule, &local, 0);
    schedule_fence(schedule);
    schedule->on = comm;
    return block_at(local.result, comm->rank == 0 ? local.count : 0, local.type);
}
