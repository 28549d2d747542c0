// Finding the target's side of an access, and what to say of one that does not fit.
#include "rma/place.h"

#include "mpit/events.h"
#include "rma/regions.h"

// The offsets in the window of the place's first byte and of the one past its last.
static bool place_bounds(struct place place, int64_t disp_unit, int64_t *low, int64_t *high)
{
    const struct datatype *type = place.type;
    int64_t start, stretch;
    return !__builtin_mul_overflow(place.disp, disp_unit, &start) &&
           !__builtin_add_overflow(start, type->true_lb, &start) &&
           !__builtin_mul_overflow(place.count - 1, type->extent, &stretch) &&
           !__builtin_add_overflow(start, min64(stretch, 0), low) &&
           !__builtin_add_overflow(start, max64(stretch, 0), high) &&
           !__builtin_add_overflow(*high, type->true_extent, high);
}

static struct span place_span(const struct target *target, struct place place, int64_t bytes)
{
    const uintptr_t address = target->base + (uintptr_t)place.disp * target->disp_unit;
    struct span span = span_of((void *)address, place.count, place.type);
    span.bytes = bytes;
    return span;
}

// For a place that is not plainly inside the window. It may be attached to a dynamic one.
static int check_range(struct win *win, struct place place, int64_t bytes)
{
    if (!bytes)
        return MPI_SUCCESS;
    const struct target *target = &win->targets[place.rank];
    int64_t low, high;
    if (!place_bounds(place, target->disp_unit, &low, &high))
        return error_set(
            MPI_ERR_RMA_RANGE,
            "target_disp is %lld and target_count is %lld, which reach past any memory",
            (long long)place.disp, (long long)place.count);
    if (win->flavor == MPI_WIN_FLAVOR_DYNAMIC) {
        const struct span span = place_span(target, place, bytes);
        return regions_check(win, place.rank, &span, low, high);
    }
    if (place.disp < 0)
        return error_set(MPI_ERR_DISP, "target_disp is %lld; it must be 0 or more",
                         (long long)place.disp);
    return error_set(
        MPI_ERR_RMA_RANGE,
        "target_disp is %lld, in units of %lld bytes, so the access reaches bytes %lld "
        "to %lld; rank %d's window has %lld bytes",
        (long long)place.disp, (long long)target->disp_unit, (long long)low, (long long)high - 1,
        place.rank, (long long)target->size);
}

int refuse_truncation(const char *from, int64_t from_bytes, const char *to, int64_t to_bytes)
{
    return error_set(MPI_ERR_TRUNCATE,
                     "%s_count and %s_datatype give %lld bytes, but %s_count and %s_datatype have "
                     "room for %lld",
                     from, from, (long long)from_bytes, to, to, (long long)to_bytes);
}

static void measure(const struct win *win, enum access_kind kind, int rank, int64_t bytes)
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

int place_find(struct win *win, struct place place, int64_t bytes, enum access_kind kind,
               struct span *span)
{
    const struct target *target = &win->targets[place.rank];
    if (!is_admitted(win, target))
        TRY(epoch_admit(win, place.rank));
    if (win->route == ROUTE_MESSAGES)
        TRY(contact_approach(win, place.rank));
    int64_t low, high;
    if (!place_bounds(place, target->disp_unit, &low, &high) || low < 0 || high > target->size)
        TRY(check_range(win, place, bytes));
    *span = place_span(target, place, bytes);
    pace_note_access((uintptr_t)span->base);
    if (measuring())
        measure(win, kind, place.rank, bytes);
    return MPI_SUCCESS;
}
