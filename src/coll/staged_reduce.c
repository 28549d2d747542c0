// Reductions through a board, in the order of order.h.
#include "coll/order.h"
#include "coll/staged.h"

// Partial results stay in the first-level cache.
enum { BATCH_BYTES = 4096 };

// One run of items of every rank's operand.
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
    if (rank == column->board->comm->rank)
        return column->own;
    return board_data(column->board, rank, column->posted) + column->offset;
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

// Also leaves a copy of each batch at `copy`, if given, while it is in the cache.
static void fold_in_batches(struct column column, char *out, char *copy)
{
    const struct datatype *type = column.operands->type;
    const int64_t batch = BATCH_BYTES / type->extent, step = batch * type->extent;
    for (int64_t left = column.count, at = 0; left > 0; left -= batch, at += step) {
        column.count = min64(batch, left);
        fold(&column, 0, column.board->comm->size, out + at);
        if (copy)
            copy_items(copy + at, out + at, column.count, type);
        column.offset += step;
        column.own += step;
    }
}

static rarely_called int disagreement(void)
{
    return error_set(MPI_ERR_TRUNCATE, "the ranks gave operands of different sizes; give the same "
                                       "count and datatype on all ranks");
}

static always_inline int check_agreement(const struct board *board, int64_t bytes)
{
    for (int rank = 0; rank < board->comm->size; rank++)
        if (unlikely(board_slot(board, rank)->bytes != bytes))
            return disagreement();
    return MPI_SUCCESS;
}

static always_inline int64_t post_operand(struct board *board, const struct reduction *operands)
{
    const int64_t bytes = operands->count * operands->type->extent;
    copy_items(board_open(board, bytes), operands->own, operands->count, operands->type);
    return bytes;
}

int staged_reduce_flat(struct board *board, const struct reduction *operands)
{
    const int size = board->comm->size;
    const int64_t bytes = post_operand(board, operands);
    board_meet_flat(board);
    TRY(check_agreement(board, bytes));
    const struct column column = {board, operands,      order_of(size), bytes,
                                  0,     operands->own, operands->count};
    if (operands->result && bytes <= BATCH_BYTES)
        fold(&column, 0, size, operands->result);
    else if (operands->result)
        fold_in_batches(column, operands->result, NULL);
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
    if (board_slot(board, left)->bytes != bytes || board_slot(board, right)->bytes != bytes)
        board_slot(board, right)->bytes = -1;
    else
        op_reduce(tree->operands->op, board_data(board, left, bytes),
                  board_data(board, right, bytes), tree->operands->count, tree->operands->type);
}

int staged_reduce_in_tree(struct board *board, const struct reduction *operands)
{
    const int last = board->comm->size - 1;
    const int64_t bytes = post_operand(board, operands);
    const struct tree_reduction tree = {{join_operands}, board, operands, bytes};
    board_meet_in_tree(board, &tree.joining);
    if (board_slot(board, last)->bytes != bytes)
        return disagreement();
    if (operands->result)
        copy_items(operands->result, board_data(board, last, bytes), operands->count,
                   operands->type);
    return MPI_SUCCESS;
}

// The items of a rank's slice start here. Slices are whole cache lines where the type allows.
static int64_t slice_start(int64_t count, int size, int rank)
{
    return min64(round_up((count + size - 1) / size, CACHE_LINE / 4) * rank, count);
}

// Takes two rounds: one to spread the operands, and one to spread the slices of the result.
static int reduce_piece(struct board *board, const struct reduction *piece, int64_t bytes_left)
{
    const struct datatype *type = piece->type;
    const int size = board->comm->size, rank = board->comm->rank;
    const int64_t count = piece->count, extent = type->extent;
    const int64_t first = slice_start(count, size, rank), end = slice_start(count, size, rank + 1);
    const char *own = piece->own;
    char *result = piece->result, *stage = board_open(board, bytes_left);
    copy_items(stage, own, first, type);
    copy_items(stage + end * extent, own + end * extent, count - end, type);
    board_meet(board);
    TRY(check_agreement(board, bytes_left));

    const struct board before = *board;
    const struct column column = {&before,    piece,          order_of(size),
                                  bytes_left, first * extent, own + first * extent,
                                  end - first};
    stage = board_open(board, bytes_left);
    fold_in_batches(column, result ? result + first * extent : stage, result ? stage : NULL);
    board_meet(board);
    for (int turn = 1; result && turn < size; turn++) {
        const int other = (rank + turn) % size;
        const int64_t start = slice_start(count, size, other);
        copy_items(result + start * extent, board_data(board, other, bytes_left),
                   slice_start(count, size, other + 1) - start, type);
    }
    return MPI_SUCCESS;
}

int staged_reduce_in_slices(struct board *board, const struct reduction *operands)
{
    const int64_t extent = operands->type->extent, most = board->stage_bytes / extent;
    for (int64_t done = 0; done < operands->count; done += most) {
        struct reduction piece = *operands;
        piece.own = address_at(operands->own, done * extent);
        piece.result = operands->result ? address_at(operands->result, done * extent) : NULL;
        piece.count = min64(most, operands->count - done);
        TRY(reduce_piece(board, &piece, (operands->count - done) * extent));
    }
    return MPI_SUCCESS;
}
