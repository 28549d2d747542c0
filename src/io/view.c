// Checks a view, and maps its bytes to those of the file.
#include "io/view.h"

#include "object/error.h"
#include "object/scoped.h"

// Summarizes whether the runs of part of a layout ever go backwards or overlap.
struct ordering {
    int64_t first, last; // where the first and the last run start
    int64_t end;         // of the run that reaches furthest
    bool decreases, overlaps;
};

static void ordering_append(struct ordering *ordering, struct ordering next)
{
    ordering->decreases |= next.decreases || next.first < ordering->last;
    ordering->overlaps |= next.overlaps || next.first < ordering->end;
    ordering->last = next.last;
    ordering->end = max64(ordering->end, next.end);
}

static struct ordering ordering_shifted(struct ordering ordering, int64_t distance)
{
    return (struct ordering){ordering.first + distance, ordering.last + distance,
                             ordering.end + distance, ordering.decreases, ordering.overlaps};
}

static struct ordering ordering_of(const struct piece *piece)
{
    struct ordering copy = {.end = piece->size};
    if (piece->inner) {
        copy = ordering_of(piece->inner->pieces);
        for (int64_t i = 1; i < piece->inner->length; i++)
            ordering_append(&copy, ordering_of(&piece->inner->pieces[i]));
    }
    struct ordering all = copy;
    if (piece->count > 1) {
        ordering_append(&all, ordering_shifted(copy, piece->stride));
        all.last = copy.last + (piece->count - 1) * piece->stride;
        all.end = max64(copy.end, copy.end + (piece->count - 1) * piece->stride);
    }
    return ordering_shifted(all, piece->offset);
}

// The error class is MPI_ERR_IO because programs expect that from other MPI libraries.
static int check_order(const char *name, const struct datatype *type, bool writable, bool *overlaps)
{
    enum { DEEPEST_LAYOUT = 10000 };
    *overlaps = false;
    if (!type->size)
        return MPI_SUCCESS;
    if (type->layout.inner && type->layout.inner->depth > DEEPEST_LAYOUT)
        return error_set(MPI_ERR_TYPE, "%s is nested more than %d deep", name, DEEPEST_LAYOUT);
    const struct ordering ordering = ordering_of(&type->layout);
    if (type->true_lb < 0 || ordering.decreases)
        return error_set(
            MPI_ERR_IO, "%s has %s displacements; they must start at 0 or more, and never decrease",
            name, type->true_lb < 0 ? "negative" : "decreasing");
    if (ordering.overlaps && writable)
        return error_set(MPI_ERR_IO, "%s has parts that overlap, which only MPI_MODE_RDONLY allows",
                         name);
    *overlaps = ordering.overlaps;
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
                          .is_monotonic = !overlaps && tile->extent >= tile->true_extent};
    return MPI_SUCCESS;
}

void view_release(struct view *view)
{
    object_release(view->etype);
    object_release(view->filetype);
    object_release(view->tile);
}

// Whether the tile that holds that byte of the view lies within the possible file offsets.
static bool fits_in_file(const struct view *view, int64_t view_byte)
{
    const struct datatype *tile = view->tile;
    if (!tile->size)
        return true;
    const __int128 origin = view->displacement + (__int128)(view_byte / tile->size) * tile->extent;
    // Half of the range is left free, so that no rounding or stride can overflow.
    return origin + tile->true_lb >= 0 && origin + tile->true_lb <= INT64_MAX / 2 &&
           origin + tile->true_lb + tile->true_extent <= INT64_MAX;
}

int view_offset_to_byte(const struct view *view, int64_t offset, int64_t bytes, int64_t *view_byte)
{
    int64_t end;
    if (offset < 0)
        return error_set(MPI_ERR_ARG, "offset is %lld; it must be 0 or more", (long long)offset);
    if (__builtin_mul_overflow(offset, view->etype_size, view_byte) ||
        __builtin_add_overflow(*view_byte, bytes, &end) || (bytes && !fits_in_file(view, end - 1)))
        return error_set(MPI_ERR_ARG,
                         "%lld bytes at offset %lld of this view do not lie within the first 2^62 "
                         "bytes of the file",
                         (long long)bytes, (long long)offset);
    return MPI_SUCCESS;
}

int64_t view_locate(const struct view *view, int64_t view_byte)
{
    if (!view->tile->size)
        return view->displacement;
    struct walk walk;
    struct runs runs = {0};
    walk_start(&walk, view->tile, view_byte, 1);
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
        const int64_t middle = low + (high - low) / 2, view_byte = middle * view->etype_size;
        if (fits_in_file(view, view_byte) && view_locate(view, view_byte) < size)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void cursor_start(struct cursor *cursor, const struct view *view, int64_t view_byte, int64_t bytes)
{
    walk_start(&cursor->walk, view->tile, view_byte, bytes);
    cursor->displacement = view->displacement;
    cursor->ahead.count = cursor->behind = 0;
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
