// The target's side of an access: where it lies, and whether its epoch and its range allow it.
#pragma once

#include "core/request.h"
#include "datatype/pack.h"
#include "mpit/counters.h"
#include "rma/batch.h"
#include "rma/epoch.h"
#include "rma/pace.h"

// The target's side of a call, as the program gave it.
struct place {
    int rank;
    int64_t disp, count;
    struct datatype *type;
};

enum access_kind { KIND_PUT, KIND_GET, KIND_ACCUMULATE };

static always_inline bool is_admitted(const struct win *win, const struct target *target)
{
    return likely(load_relaxed(&win->epoch) >= EPOCH_FENCE) || load_relaxed(&target->hold);
}

// Finds so many bytes in the usual case: inside a mapped window, which an epoch admits us to and no
// tool watches. Otherwise it returns false, and place_find has to decide.
static always_inline bool place_at_once(const struct win *win, int rank, int64_t disp,
                                        uint64_t bytes, char **address)
{
    if (unlikely(rank < 0) || measuring())
        return false;
    const struct target *target = &win->targets[rank];
    int64_t start;
    uint64_t end;
    if (unlikely(!is_admitted(win, target)) ||
        unlikely(__builtin_mul_overflow(disp, load_relaxed(&target->disp_unit), &start)) ||
        unlikely(__builtin_add_overflow((uint64_t)start, bytes, &end)) ||
        unlikely(end >= target->mapped_limit))
        return false;
    *address = (char *)(target->base + start);
    pace_note_access((uintptr_t)*address);
    return true;
}

// Checks an access to the first so many bytes of a place, counts it, and finds those bytes.
int place_find(struct win *win, struct place place, int64_t bytes, enum access_kind kind,
               struct span *span);

int refuse_truncation(const char *from, int64_t from_bytes, const char *to, int64_t to_bytes);

// Ends a request-based call, whose access is complete at the origin.
static inline int hand_out_request(struct win *win, int error, struct request **request)
{
    progress_now_and_then(win);
    *request = error ? NULL : request_already_done;
    return error;
}
