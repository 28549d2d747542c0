// The target's side of an access: where it lies, and whether its epoch and its range allow it.
#pragma once

#include "core/request.h"
#include "rma/batch.h"
#include "rma/epoch.h"
#include "tool/counters.h"

// The target's side of a call, as the program gave it.
struct place {
    int rank;
    int64_t disp, count;
    struct datatype *type;
};

enum access_kind { KIND_PUT, KIND_GET, KIND_ACCUMULATE };

static always_inline bool is_admitted(const struct win *win, const struct target *target)
{
    return load_relaxed(&win->epoch) >= EPOCH_FENCE || load_relaxed(&target->hold);
}

// The address of a place in the usual case: one run of bytes, well inside a mapped window, that an
// epoch admits and no tool watches. Otherwise NULL, and place_find has to decide.
static always_inline char *place_at_once(const struct win *win, struct place place)
{
    if (unlikely(place.rank < 0 || win->route != ROUTE_MAPPED || !place.type->dense ||
                 place.type->true_lb || measuring()))
        return NULL;
    const struct target *target = &win->targets[place.rank];
    uint64_t start, bytes, end;
    if (unlikely(
            !is_admitted(win, target) ||
            __builtin_mul_overflow((uint64_t)place.disp, (uint64_t)target->disp_unit, &start) ||
            __builtin_mul_overflow((uint64_t)place.count, (uint64_t)place.type->size, &bytes) ||
            __builtin_add_overflow(start, bytes, &end) || end > (uint64_t)target->size))
        return NULL;
    thread_current->window_polling.address = target->base + start;
    return (char *)(target->base + start);
}

// Checks an access to the first so many bytes of a place, counts it, and finds those bytes.
int place_find(struct win *win, struct place place, int64_t bytes, enum access_kind kind,
               struct span *span);

int refuse_truncation(const char *from, int64_t from_bytes, const char *to, int64_t to_bytes);

// Ends a request-based call. Its access is complete at the origin, as all are.
static inline int hand_out_request(int error, struct request **request)
{
    progress_now_and_then();
    *request = error ? NULL : request_already_done;
    return error;
}
