// Reductions through a shared area, in the order of order.h.
#include "coll/cell.h"
#include "coll/order.h"
#include "coll/shared.h"
#include "coll/slot.h"

enum {
    BATCH_BYTES = 4096,  // partial results stay in the first-level cache
    SLICE_MULTIPLE = 16, // items, so that slices of the usual types start on cache lines
};

// The same range of items from every rank's operand. The other ranks' items are in the cells.
struct column {
    const struct shared_area *area;
    const struct reduction *operands;
    struct order order;
    int64_t posted;  // the size that each rank posted, which cell_data needs
    int64_t offset;  // of the range within a cell's data
    const char *own; // this rank's items, which need not be in shared memory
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
    if (rank == column->area->rank)
        return column->own;
    return cell_data(cell_from(column->area, rank), column->posted) + column->offset;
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

// Combines all ranks' items into `out`, unless it is NULL. Each batch of the result also goes into
// the cells of ranks `first` to `end - 1`, while those cells are still in the cache.
static void fold_in_batches(struct column column, char *out, int first, int end)
{
    _Alignas(CACHE_LINE) char spare[BATCH_BYTES];
    const struct shared_area *area = column.area;
    const struct datatype *type = column.operands->type;
    const int64_t batch = BATCH_BYTES / type->extent, step = batch * type->extent;
    for (int64_t left = column.count; left > 0; left -= batch) {
        char *value = out ? out + column.offset : spare;
        column.count = min64(batch, left);
        fold(&column, 0, area->size, value);
        for (int peer = first; peer < end; peer++)
            if (peer != area->rank)
                copy_items(cell_data(cell_to(area, peer), column.posted) + column.offset, value,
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

// Scans one batch in the same order as scan.c. Each other rank's result overwrites its operand in
// the cell, and this rank's goes to `out`.
static void scan_column(const struct column *column, char *out)
{
    const struct shared_area *area = column->area;
    const struct reduction *operands = column->operands;
    if (out != column->own)
        copy_items(out, column->own, column->count, operands->type);
    struct column in_place = *column;
    in_place.own = out;
    const bool chained = scan_is_chained(area->size);
    for (int rank = 1; chained && rank < area->size; rank++)
        combine_into(&in_place, rank - 1, rank);
    for (int distance = 1; !chained && distance < area->size; distance *= 2)
        for (int rank = area->size - 1; rank >= distance; rank--)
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

// `announced` is at least the size of the items. It is the same on all ranks unless their counts
// differ, which is how await_agreement detects that mistake.
static always_inline void post_items(const struct shared_area *area, int peer, struct block items,
                                     int64_t announced)
{
    struct post_header *cell = cell_to(area, peer);
    copy_items(cell_data(cell, announced), items.start, items.count, items.type);
    cell_post(area, cell, announced, false);
}

static always_inline int await_agreement(struct shared_area *area, int64_t announced)
{
    TRY(cells_await(area, announced));
    for_each_other (area, peer)
        if (unlikely(cell_from(area, peer)->bytes != announced))
            return operands_disagree();
    return MPI_SUCCESS;
}

static always_inline struct column column_of(const struct shared_area *area,
                                             const struct reduction *operands, struct block own,
                                             int64_t announced)
{
    return (struct column){area,      operands, order_of(area->size), announced, 0,
                           own.start, own.count};
}

int shared_reduce_whole(struct shared_area *area, const struct reduction *operands)
{
    const struct block own = reduction_block(operands, operands->own);
    const int64_t bytes = own.count * own.type->extent;
    assert(bytes <= area->cell_bytes);
    for_each_other (area, peer)
        post_items(area, peer, own, bytes);
    TRY(await_agreement(area, bytes));
    const struct column column = column_of(area, operands, own, bytes);
    if (bytes <= BATCH_BYTES)
        fold(&column, 0, area->size, operands->result);
    else
        fold_in_batches(column, operands->result, 0, 0);
    return MPI_SUCCESS;
}

struct tree_reduction {
    struct joining joining;
    const struct shared_area *area;
    const struct reduction *operands;
    int64_t bytes;
};

// Leaves a subtree's result in the slot of its last rank, or a size of -1 if the sizes differ.
static void join_operands(const struct joining *joining, int left, int right)
{
    const struct tree_reduction *tree = container_of(joining, struct tree_reduction, joining);
    const struct shared_area *area = tree->area;
    const int64_t bytes = tree->bytes;
    if (slot_of(area, left)->bytes != bytes || slot_of(area, right)->bytes != bytes)
        slot_of(area, right)->bytes = -1;
    else
        op_reduce(tree->operands->op, slot_data(area, left, bytes), slot_data(area, right, bytes),
                  tree->operands->count, tree->operands->type);
}

int shared_reduce_in_tree(struct shared_area *area, const struct reduction *operands)
{
    const int last = area->size - 1;
    const int64_t bytes = operands->count * operands->type->extent;
    assert(bytes <= area->stage_bytes);
    copy_items(slot_open(area, bytes), operands->own, operands->count, operands->type);
    const struct tree_reduction tree = {{join_operands}, area, operands, bytes};
    TRY(slots_barrier(area, &tree.joining));
    if (slot_of(area, last)->bytes != bytes)
        return operands_disagree();
    copy_items(operands->result, slot_data(area, last, bytes), operands->count, operands->type);
    return MPI_SUCCESS;
}

static struct block item_range(struct block items, int64_t first, int64_t most)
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
static int reduce_slices(struct shared_area *area, const struct reduction *operands, int root,
                         int64_t done, int64_t slice)
{
    const struct block own = reduction_block(operands, operands->own);
    const struct block result = block_at(operands->result, own.count, own.type);
    const int64_t announced = (own.count - done) * own.type->extent,
                  ours = done + area->rank * slice;
    const bool wants_result = root < 0 || root == area->rank;
    // With two ranks, reading even an unwanted result is the quickest way for a rank to get the
    // cell's lines back into its cache for the next round.
    const bool to_all = root < 0 || area->size == 2;
    for_each_other (area, peer)
        post_items(area, peer, item_range(own, done + peer * slice, slice), announced);
    TRY(await_agreement(area, announced));
    const struct column column = column_of(area, operands, item_range(own, ours, slice), announced);
    char *out = wants_result ? item_range(result, ours, slice).start : NULL;
    if (root == EACH_ITS_PREFIX)
        scan_in_batches(column, out);
    else
        fold_in_batches(column, out, to_all ? 0 : root, to_all ? area->size : root + 1);
    TRY(cells_barrier(area));
    for_each_other (area, peer) {
        const struct block part = item_range(result, done + peer * slice, slice);
        if (wants_result)
            copy_items(part.start, cell_data(cell_from(area, peer), announced), part.count,
                       part.type);
        else if (to_all)
            fetch_lines(cell_data(cell_from(area, peer), announced), block_bytes(part));
    }
    return MPI_SUCCESS;
}

int shared_reduce_in_slices(struct shared_area *area, const struct reduction *operands, int root)
{
    const int64_t most = area->cell_bytes / operands->type->extent;
    for (int64_t done = 0, slice; done < operands->count; done += slice * area->size) {
        const int64_t share = (operands->count - done + area->size - 1) / area->size;
        slice = min64(round_up(share, SLICE_MULTIPLE), most);
        TRY(reduce_slices(area, operands, root, done, slice));
    }
    return MPI_SUCCESS;
}

int shared_reduce_scatter(struct shared_area *area, const struct reduction *operands,
                          const struct blocks *shares)
{
    const struct block all = reduction_block(operands, operands->own);
    const int64_t extent = all.type->extent, most = area->cell_bytes / extent;
    const int64_t largest = blocks_largest(shares, area->size) / all.type->size;
    for (int64_t done = 0; done < largest; done += most) {
        const int64_t announced = (largest - done) * extent;
        struct block own = {0};
        for (int64_t rank = 0, start = 0; rank < area->size; rank++) {
            const int64_t count = shares->counts ? shares->counts[rank] : shares->count;
            const struct block piece = item_range(item_range(all, start, count), done, most);
            if (rank == area->rank)
                own = piece;
            else
                post_items(area, (int)rank, piece, announced);
            start += count;
        }
        TRY(await_agreement(area, announced));
        fold_in_batches(column_of(area, operands, own, announced),
                        address_at(operands->result, done * extent), 0, 0);
    }
    return MPI_SUCCESS;
}
