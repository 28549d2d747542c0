// Checks the target buffer of an access, counts the access, and finds its address.
#include "rma/target_buffer.h"

#include "mpit/events.h"
#include "rma/regions.h"

// Finds the offsets in the window at which the buffer starts and ends. Returns false on overflow.
static bool buffer_bounds(struct target_buffer buffer, int64_t disp_unit, int64_t *low,
                          int64_t *high)
{
    const struct datatype *type = buffer.type;
    int64_t start, to_last_item;
    return !__builtin_mul_overflow(buffer.disp, disp_unit, &start) &&
           !__builtin_add_overflow(start, type->true_lb, &start) &&
           !__builtin_mul_overflow(buffer.count - 1, type->extent, &to_last_item) &&
           !__builtin_add_overflow(start, min64(to_last_item, 0), low) &&
           !__builtin_add_overflow(start, max64(to_last_item, 0), high) &&
           !__builtin_add_overflow(*high, type->true_extent, high);
}

static struct span buffer_span(const struct target *target, struct target_buffer buffer,
                               int64_t bytes)
{
    const uintptr_t address = target->base + (uintptr_t)buffer.disp * target->disp_unit;
    struct span span = span_of((void *)address, buffer.count, buffer.type);
    span.bytes = bytes;
    return span;
}

// For a buffer outside the window's bounds. That is an error unless it is empty, or lies in memory
// that is attached to a dynamic window.
static int check_range(struct win *win, struct target_buffer buffer, int64_t bytes)
{
    if (!bytes)
        return MPI_SUCCESS;
    const struct target *target = &win->targets[buffer.rank];
    int64_t low, high;
    if (!buffer_bounds(buffer, target->disp_unit, &low, &high))
        return error_set(
            MPI_ERR_RMA_RANGE,
            "target_disp is %lld and target_count is %lld, which reach past any memory",
            (long long)buffer.disp, (long long)buffer.count);
    if (win->flavor == MPI_WIN_FLAVOR_DYNAMIC) {
        const struct span span = buffer_span(target, buffer, bytes);
        return regions_check(win, buffer.rank, &span, low, high);
    }
    if (buffer.disp < 0)
        return error_set(MPI_ERR_DISP, "target_disp is %lld; it must be 0 or more",
                         (long long)buffer.disp);
    return error_set(
        MPI_ERR_RMA_RANGE,
        "target_disp is %lld, in units of %lld bytes, so the access reaches bytes %lld "
        "to %lld; rank %d's window has %lld bytes",
        (long long)buffer.disp, (long long)target->disp_unit, (long long)low, (long long)high - 1,
        buffer.rank, (long long)target->size);
}

int refuse_truncation(const char *from, int64_t from_bytes, const char *to, int64_t to_bytes)
{
    return error_set(MPI_ERR_TRUNCATE,
                     "%s_count and %s_datatype give %lld bytes, but %s_count and %s_datatype have "
                     "room for %lld",
                     from, from, (long long)from_bytes, to, to, (long long)to_bytes);
}

static void report_to_tools(const struct win *win, enum access_kind kind, int rank, int64_t bytes)
{
    if (kind == KIND_PUT) {
        counter_tally(puts, 1);
        counter_tally(put_bytes, bytes);
    } else if (kind == KIND_GET) {
        counter_tally(gets, 1);
        counter_tally(get_bytes, bytes);
    } else {
        counter_tally(accumulates, 1);
        counter_tally(accumulate_bytes, bytes);
    }
    event_raise(window_access, NULL, win_number(win), rank, kind, bytes);
}

int target_buffer_resolve(struct win *win, struct target_buffer buffer, int64_t bytes,
                          enum access_kind kind, struct span *span)
{
    const struct target *target = &win->targets[buffer.rank];
    if (!is_permitted(win, target))
        TRY(epoch_check_access(win, buffer.rank));
    if (win->route == ROUTE_MESSAGES)
        TRY(origin_connect(win, buffer.rank));
    int64_t low, high;
    if (!buffer_bounds(buffer, target->disp_unit, &low, &high) || low < 0 || high > target->size)
        TRY(check_range(win, buffer, bytes));
    *span = buffer_span(target, buffer, bytes);
    polling_note_access((uintptr_t)span->base);
    if (measuring())
        report_to_tools(win, kind, buffer.rank, bytes);
    return MPI_SUCCESS;
}
