// Puts and gets.
#include "rma/access_api.h"
#include "rma/place.h"

// A put to our own window may overlap its origin.
static never_inline int move_many_bytes(char *to, const char *from, int64_t bytes)
{
    if (bytes)
        memmove(to, from, bytes);
    return MPI_SUCCESS;
}

// A word needs no call, and then the callers need no stack frame.
static always_inline int move_bytes(char *to, const char *from, int64_t bytes)
{
    if (likely(bytes == 8))
        memmove(to, from, 8);
    else if (bytes == 4)
        memmove(to, from, 4);
    else
        return move_many_bytes(to, from, bytes);
    return MPI_SUCCESS;
}

// A put is ACTION_REPLACE, and a get ACTION_KEEP.
static int copy_any(struct win *win, struct place place, const void *origin, int64_t origin_count,
                    struct datatype *origin_type, enum action action)
{
    if (place.rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    int64_t here, there;
    TRY(packed_size(origin_count, origin_type->size, &here));
    TRY(packed_size(place.count, place.type->size, &there));
    const bool is_put = action == ACTION_REPLACE;
    if (is_put ? here > there : there > here)
        return is_put ? refuse_truncation("origin", here, "target", there)
                      : refuse_truncation("target", there, "origin", here);
    const int64_t bytes = min64(here, there);
    const struct span local = span_of(origin, origin_count, origin_type);
    struct access access = {win, place.rank, .change.action = action};
    TRY(place_find(win, place, bytes, is_put ? KIND_PUT : KIND_GET, &access.target));
    if (!bytes)
        return MPI_SUCCESS;
    *(is_put ? &access.operand : &access.result) = local;
    if (!win_is_at_hand(win, place.rank))
        return access_in_batches(&access);
    span_copy(is_put ? &access.target : &local, is_put ? &local : &access.target, bytes);
    return MPI_SUCCESS;
}

// These two keep the usual case free of their spans.
static never_inline int put_any(const void *origin, int64_t origin_count,
                                struct datatype *origin_type, int rank, int64_t disp, int64_t count,
                                struct datatype *type, struct win *win)
{
    return copy_any(win, (struct place){rank, disp, count, type}, origin, origin_count, origin_type,
                    ACTION_REPLACE);
}

static never_inline int get_any(void *origin, int64_t origin_count, struct datatype *origin_type,
                                int rank, int64_t disp, int64_t count, struct datatype *type,
                                struct win *win)
{
    return copy_any(win, (struct place){rank, disp, count, type}, origin, origin_count, origin_type,
                    ACTION_KEEP);
}

// Whether both sides are the same run of bytes, which starts at their addresses.
static always_inline bool are_plain(int64_t origin_count, const struct datatype *origin_type,
                                    int64_t count, const struct datatype *type, int64_t *bytes)
{
    return likely(origin_type == type) && likely(origin_count == count) && likely(type->dense) &&
           likely(!type->true_lb) && likely(!__builtin_mul_overflow(count, type->size, bytes));
}

int lu_put(const void *origin, int64_t origin_count, struct datatype *origin_type, int rank,
           int64_t disp, int64_t count, struct datatype *type, struct win *win)
{
    if (!load_relaxed(&win->has_loose_puts))
        store_relaxed(&win->has_loose_puts, true);
    char *target;
    int64_t bytes;
    if (are_plain(origin_count, origin_type, count, type, &bytes) &&
        place_at_once(win, rank, disp, bytes, &target))
        return move_bytes(target, origin, bytes);
    return put_any(origin, origin_count, origin_type, rank, disp, count, type, win);
}

int lu_get(void *origin, int64_t origin_count, struct datatype *origin_type, int rank, int64_t disp,
           int64_t count, struct datatype *type, struct win *win)
{
    char *target;
    int64_t bytes;
    if (are_plain(origin_count, origin_type, count, type, &bytes) &&
        place_at_once(win, rank, disp, bytes, &target))
        return move_bytes(origin, target, bytes);
    return get_any(origin, origin_count, origin_type, rank, disp, count, type, win);
}

int lu_rput(const void *origin, int64_t origin_count, struct datatype *origin_type, int rank,
            int64_t disp, int64_t count, struct datatype *type, struct win *win,
            struct request **request)
{
    return hand_out_request(
        win, lu_put(origin, origin_count, origin_type, rank, disp, count, type, win), request);
}

int lu_rget(void *origin, int64_t origin_count, struct datatype *origin_type, int rank,
            int64_t disp, int64_t count, struct datatype *type, struct win *win,
            struct request **request)
{
    int error = lu_get(origin, origin_count, origin_type, rank, disp, count, type, win);
    if (!error && rank != MPI_PROC_NULL)
        error = epoch_complete(win, rank, false);
    return hand_out_request(win, error, request);
}
