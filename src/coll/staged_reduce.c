// Reductions through a board, in the order of order.h.
#include "coll/cell.h"
#include "coll/order.h"
#include "coll/slot.h"
#include "coll/staged.h"

enum {
    BATCH_BYTES = 4096,  // partial results stay in the first-level cache
    SLICE_MULTIPLE = 16, // items, so that slices of the usual types start on cache lines
};

// One run of items of every rank's operand, in the cells.
struct column {
    const struct board *board;
    const struct reduction *operands;
    struct order order;
    int64_t posted;  // the bytes that each rank announced, which say where its data is
    int64_t offset;  // of the run in that data
    const char *own; // our own run, which need not be on the board
    int64_t count;
};

static always_inline void copy_items(void *to, const void *from, int64_t count,
                                     const struct datatype *type)
{
    if (likely(type->dense))
        copy_bytes(to, from, count * type->size);
    else
        type_copy(to, type, from, type, count * type->size);
}

static always_inline const char *operand_of(const struct column *column, int rank)
{
    if (rank == column->board->rank)
        return column->own;
    return cell_data(cell_from(column->board, rank), column->posted) + column->offset;
}

// Combines the operands of two or more ranks.
static void fold(const struct column *column, int first, int end, void *out)
{
    _Alignas(CACHE_LINE) char partial[2][BATCH_BYTES];
    const int bounds[] = {first, order_middle(column->order, first, end), end};
    const char *values[2];
    for (int side = 0; side < 2; side++) {
        const bool single = bounds[side + 1] - bounds[side] == 1;
        values[side] = single ? operand_of(column, bounds[side]) : partial[side];
        if (!single)
            fold(column, bounds[side], bounds[side + 1], partial[side]);
    }
    const struct reduction *operands = column->operands;
    if (values[0] == out && operands->op->operation == OP_USER) {
        copy_items(partial[0], out, column->count, operands->type);
        values[0] = partial[0];
    }
    op_combine(operands->op, values[0], values[1], out, column->count, operands->type);
}

// Each batch of the result also goes back into the cells of the ranks from `first` up to `end`,
// while those are in the cache. `out` may be NULL.
static void fold_in_batches(struct column column, char *out, int first, int end)
{
    _Alignas(CACHE_LINE) char spare[BATCH_BYTES];
    const struct board *board = column.board;
    const struct datatype *type = column.operands->type;
    const int64_t batch = BATCH_BYTES / type->extent, step = batch * type->extent;
    for (int64_t left = column.count; left > 0; left -= batch) {
        char *value = out ? out + column.offset : spare;
        column.count = min64(batch, left);
        fold(&column, 0, board->size, value);
        for (int peer = first; peer < end; peer++)
            if (peer != board->rank)
                copy_items(cell_data(cell_to(board, peer), column.posted) + column.offset, value,
                           column.count, type);
        column.offset += step;
        column.own += step;
    }
}

static void combine_into(const struct column *column, int left, int right)
{
    op_reduce(column->operands->op, operand_of(column, left), (char *)operand_of(column, right),
              column->count, column->operands->type);
}

// The steps of scan.c, for one batch of every rank's items. Each rank's result takes the place of
// its operand, except that ours goes to `out`.
static void scan_column(const struct column *column, char *out)
{
    const struct board *board = column->board;
    const struct reduction *operands = column->operands;
    if (out != column->own)
        copy_items(out, column->own, column->count, operands->type);
    struct column in_place = *column;
    in_place.own = out;
    const bool chained = scan_is_chained(board->size);
    for (int rank = 1; chained && rank < board->size; rank++)
        combine_into(&in_place, rank - 1, rank);
    for (int distance = 1; !chained && distance < board->size; distance *= 2)
        for (int rank = board->size - 1; rank >= distance; rank--)
            combine_into(&in_place, rank - distance, rank);
}

static void scan_in_batches(struct column column, char *out)
{
    const int64_t extent = column.operands->type->extent, batch = BATCH_BYTES / extent;
    for (int64_t left = column.count; left > 0; left -= batch) {
        column.count = min64(batch, left);
        scan_column(&column, out + column.offset);
        column.offset += batch * extent;
        column.own += batch * extent;
    }
}

// `announced` is the same on all ranks, if they agree, and at least the bytes of the items.
static always_inline void post_items(const struct board *board, int peer, struct block items,
                                     int64_t announced)
{
    struct head *cell = cell_to(board, peer);
    copy_items(cell_data(cell, announced), items.start, items.count, items.type);
    cell_post(board, cell, announced, false);
}

static always_inline int await_agreement(struct board *board, int64_t announced)
{
    cells_await(board, announced);
    for_each_other (board, peer)
        if (unlikely(cell_from(board, peer)->bytes != announced))
            return operands_disagree();
    return MPI_SUCCESS;
}

static always_inline struct column column_of(const struct board *board,
                                             const struct reduction *operands, struct block own,
                                             int64_t announced)
{
    return (struct column){board,     operands, order_of(board->size), announced, 0,
                           own.start, own.count};
}

int staged_reduce_whole(struct board *board, const struct reduction *operands)
{
    const struct block own = block_at(operands->own, operands->count, operands->type);
    const int64_t bytes = own.count * own.type->extent;
    for_each_other (board, peer)
        post_items(board, peer, own, bytes);
    TRY(await_agreement(board, bytes));
    const struct column column = column_of(board, operands, own, bytes);
    if (bytes <= BATCH_BYTES)
        fold(&column, 0, board->size, operands->result);
    else
        fold_in_batches(column, operands->result, 0, 0);
    return MPI_SUCCESS;
}

struct tree_reduction {
    struct joining joining;
    const struct board *board;
    const struct reduction *operands;
    int64_t bytes;
};

// A subtree's value, or word of a disagreement in it, ends up with its last rank.
static void join_operands(const struct joining *joining, int left, int right)
{
    const struct tree_reduction *tree = container_of(joining, struct tree_reduction, joining);
    const struct board *board = tree->board;
    const int64_t bytes = tree->bytes;
    if (slot_of(board, left)->bytes != bytes || slot_of(board, right)->bytes != bytes)
        slot_of(board, right)->bytes = -1;
    else
        op_reduce(tree->operands->op, slot_data(board, left, bytes), slot_data(board, right, bytes),
                  tree->operands->count, tree->operands->type);
}

int staged_reduce_in_tree(struct board *board, const struct reduction *operands)
{
    const int last = board->size - 1;
    const int64_t bytes = operands->count * operands->type->extent;
    copy_items(slot_open(board, bytes), operands->own, operands->count, operands->type);
    const struct tree_reduction tree = {{join_operands}, board, operands, bytes};
    slots_meet(board, &tree.joining);
    if (slot_of(board, last)->bytes != bytes)
        return operands_disagree();
    copy_items(operands->result, slot_data(board, last, bytes), operands->count, operands->type);
    return MPI_SUCCESS;
}

// The items from `first` on that go in one round: so many, or those that are left.
static struct block run_of_items(struct block items, int64_t first, int64_t most)
{
    return block_at(address_at(items.start, first * items.type->extent),
                    max64(min64(items.count - first, most), 0), items.type);
}

static void fetch_lines(const volatile char *data, int64_t bytes)
{
    for (int64_t i = 0; i < bytes; i += CACHE_LINE)
        (void)data[i];
}

// Takes two rounds: one to spread the operands, and one to spread the slices of the result.
static int reduce_slices(struct board *board, const struct reduction *operands, int root,
                         int64_t done, int64_t slice)
{
    const struct block own = block_at(operands->own, operands->count, operands->type);
    const struct block result = block_at(operands->result, own.count, own.type);
    const int64_t announced = (own.count - done) * own.type->extent,
                  ours = done + board->rank * slice;
    const bool wants_result = root < 0 || root == board->rank;
    // To read a result that it does not want is the quickest way for a rank to get its cell back.
    const bool to_all = root < 0 || board->size == 2;
    for_each_other (board, peer)
        post_items(board, peer, run_of_items(own, done + peer * slice, slice), announced);
    TRY(await_agreement(board, announced));
    const struct column column =
        column_of(board, operands, run_of_items(own, ours, slice), announced);
    char *out = wants_result ? run_of_items(result, ours, slice).start : NULL;
    if (root == EACH_ITS_PREFIX)
        scan_in_batches(column, out);
    else
        fold_in_batches(column, out, to_all ? 0 : root, to_all ? board->size : root + 1);
    cells_meet(board);
    for_each_other (board, peer) {
        const struct block part = run_of_items(result, done + peer * slice, slice);
        if (wants_result)
            copy_items(part.start, cell_data(cell_from(board, peer), announced), part.count,
                       part.type);
        else if (to_all)
            fetch_lines(cell_data(cell_from(board, peer), announced), block_bytes(part));
    }
    return MPI_SUCCESS;
}

int staged_reduce_in_slices(struct board *board, const struct reduction *operands, int root)
{
    const int64_t most = board->cell_bytes / operands->type->extent;
    for (int64_t done = 0, slice; done < operands->count; done += slice * board->size) {
        const int64_t share = (operands->count - done + board->size - 1) / board->size;
        slice = min64(round_up(share, SLICE_MULTIPLE), most);
        TRY(reduce_slices(board, operands, root, done, slice));
    }
    return MPI_SUCCESS;
}

int staged_reduce_scatter(struct board *board, const struct reduction *operands, int64_t share)
{
    const struct blocks shares = {.buffer = operands->own, .count = share, .type = operands->type};
    const int64_t extent = operands->type->extent, most = board->cell_bytes / extent;
    for (int64_t done = 0; done < share; done += most) {
        const int64_t announced = (share - done) * extent;
        for_each_other (board, peer)
            post_items(board, peer, run_of_items(block_of(&shares, peer), done, most), announced);
        TRY(await_agreement(board, announced));
        const struct block own = run_of_items(block_of(&shares, board->rank), done, most);
        fold_in_batches(column_of(board, operands, own, announced),
                        address_at(operands->result, done * extent), 0, 0);
    }
    return MPI_SUCCESS;
}
