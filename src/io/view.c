// Checks a view, and maps its bytes to those of the file.
#include "io/view.h"

#include "object/error.h"
#include "object/scoped.h"

// How the runs of some part of a layout follow one another.
struct order {
    int64_t first, last; // where the first and the last run start
    int64_t end;         // of the run that reaches furthest
    bool falls, overlaps;
};

static void order_append(struct order *order, struct order next)
{
    order->falls |= next.falls || next.first < order->last;
    order->overlaps |= next.overlaps || next.first < order->end;
    order->last = next.last;
    order->end = max64(order->end, next.end);
}

static struct order order_shifted(struct order order, int64_t distance)
{
    return (struct order){order.first + distance, order.last + distance, order.end + distance,
                          order.falls, order.overlaps};
}

static struct order order_of(const struct piece *piece)
{
    struct order copy = {.end = piece->size};
    if (piece->inner) {
        copy = order_of(piece->inner->pieces);
        for (int64_t i = 1; i < piece->inner->length; i++)
            order_append(&copy, order_of(&piece->inner->pieces[i]));
    }
    struct order all = copy;
    if (piece->count > 1) {
        order_append(&all, order_shifted(copy, piece->stride));
        all.last = copy.last + (piece->count - 1) * piece->stride;
        all.end = max64(copy.end, copy.end + (piece->count - 1) * piece->stride);
    }
    return order_shifted(all, piece->offset);
}

// The class is the one that programs know from other libraries.
static int check_order(const char *name, const struct datatype *type, bool writable, bool *overlaps)
{
    enum { DEEPEST_LAYOUT = 10000 };
    *overlaps = false;
    if (!type->size)
        return MPI_SUCCESS;
    if (type->layout.inner && type->layout.inner->depth > DEEPEST_LAYOUT)
        return error_set(MPI_ERR_TYPE, "%s is nested more than %d deep", name, DEEPEST_LAYOUT);
    const struct order order = order_of(&type->layout);
    if (type->true_lb < 0 || order.falls)
        return error_set(
            MPI_ERR_IO, "%s has %s displacements; they must start at 0 or more, and never decrease",
            name, type->true_lb < 0 ? "negative" : "decreasing");
    if (order.overlaps && writable)
        return error_set(MPI_ERR_IO, "%s has parts that overlap, which only MPI_MODE_RDONLY allows",
                         name);
    *overlaps = order.overlaps;
    return MPI_SUCCESS;
}

int view_make(struct view *view, int64_t displacement, struct datatype *etype,
              struct datatype *filetype, const char *datarep, bool writable)
{
    if (displacement < 0)
        return error_set(MPI_ERR_ARG, "disp is %lld; it must be 0 or more",
                         (long long)displacement);
    const struct datarep *form;
    scoped_object struct datatype *element = NULL, *tile = NULL;
    TRY(datarep_find(datarep, &form));
    TRY(datarep_layout(form, etype, &element));
    TRY(datarep_layout(form, filetype, &tile));
    bool overlaps;
    TRY(check_order("etype", element, writable, &overlaps));
    TRY(check_order("filetype", tile, writable, &overlaps));
    // A rank with nothing to access may give an empty type for both.
    if (element->size ? tile->size % element->size : tile->size)
        return error_set(MPI_ERR_TYPE,
                         "filetype has %lld bytes and etype has %lld; a filetype must be made of "
                         "whole etypes",
                         (long long)tile->size, (long long)element->size);
    *view = (struct view){.displacement = displacement,
                          .etype = object_retain(etype),
                          .filetype = object_retain(filetype),
                          .datarep = form,
                          .tile = object_retain(tile),
                          .etype_size = max64(element->size, 1),
                          .orderly = !overlaps && tile->extent >= tile->true_extent};
    return MPI_SUCCESS;
}

void view_release(struct view *view)
{
    object_release(view->etype);
    object_release(view->filetype);
    object_release(view->tile);
}

// Whether the tile that holds this byte of the view lies within the offsets that a file can have.
static bool has_a_place(const struct view *view, int64_t skipped)
{
    const struct datatype *tile = view->tile;
    if (!tile->size)
        return true;
    const __int128 origin = view->displacement + (__int128)(skipped / tile->size) * tile->extent;
    // Half of the range is left free, so that no rounding or stride can overflow.
    return origin + tile->true_lb >= 0 && origin + tile->true_lb <= INT64_MAX / 2 &&
           origin + tile->true_lb + tile->true_extent <= INT64_MAX;
}

int view_skip(const struct view *view, int64_t offset, int64_t bytes, int64_t *skipped)
{
    int64_t end;
    if (offset < 0)
        return error_set(MPI_ERR_ARG, "offset is %lld; it must be 0 or more", (long long)offset);
    if (__builtin_mul_overflow(offset, view->etype_size, skipped) ||
        __builtin_add_overflow(*skipped, bytes, &end) || (bytes && !has_a_place(view, end - 1)))
        return error_set(MPI_ERR_ARG,
                         "%lld bytes at offset %lld of this view do not lie within the first 2^62 "
                         "bytes of the file",
                         (long long)bytes, (long long)offset);
    return MPI_SUCCESS;
}

int64_t view_locate(const struct view *view, int64_t skipped)
{
    if (!view->tile->size)
        return view->displacement;
    struct walk walk;
    struct runs runs = {0};
    walk_start(&walk, view->tile, skipped, 1);
    walk_next(&walk, &runs);
    walk_end(&walk);
    return view->displacement + runs.offset;
}

int64_t view_end(const struct view *view, int64_t size)
{
    if (!view->tile->size || view->tile->extent <= 0)
        return 0;
    int64_t low = 0, high = (INT64_MAX - 1) / view->etype_size;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2, skipped = middle * view->etype_size;
        if (has_a_place(view, skipped) && view_locate(view, skipped) < size)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void cursor_start(struct cursor *cursor, const struct view *view, int64_t skipped, int64_t bytes)
{
    walk_start(&cursor->walk, view->tile, skipped, bytes);
    cursor->displacement = view->displacement;
    cursor->ahead.count = cursor->behind = 0;
}

void cursor_end(struct cursor *cursor)
{
    walk_end(&cursor->walk);
}

bool cursor_peek(struct cursor *cursor, int64_t *start, int64_t *end)
{
    if (!cursor->ahead.count) {
        if (!walk_next(&cursor->walk, &cursor->ahead))
            return false;
        cursor->ahead.offset += cursor->displacement;
    }
    *start = cursor->ahead.offset + cursor->behind;
    *end = cursor->ahead.offset + cursor->ahead.length;
    return true;
}

static void pass_runs(struct cursor *cursor, int64_t count)
{
    cursor->behind = 0;
    cursor->ahead.count -= count;
    if (cursor->ahead.count)
        cursor->ahead.offset += count * cursor->ahead.stride;
}

void cursor_take(struct cursor *cursor, int64_t limit, struct run_list *list)
{
    run_list_clear(list);
    for (int64_t start, end; cursor_peek(cursor, &start, &end) && start < limit &&
                             (!list->length || start >= run_list_end(list));) {
        struct runs runs = cursor->ahead;
        if (end > limit) {
            runs = (struct runs){start, limit - start, 1, 0};
            cursor->behind += runs.length;
        } else if (cursor->behind || runs.stride < runs.length) {
            runs = (struct runs){start, end - start, 1, 0};
            pass_runs(cursor, 1);
        } else {
            runs.count = min64(runs.count, (limit - end) / runs.stride + 1);
            pass_runs(cursor, runs.count);
        }
        run_list_add(list, runs);
    }
}
