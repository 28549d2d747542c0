// The fast path for finishing the two commonest requests: a send that completed at once, and a
// receive into a contiguous buffer.
#pragma once

#include "core/protocol.h"

static always_inline void request_recycle(struct thread *thread, struct request *request)
{
    struct object *subject = request->subject;
    request->object.class = NULL;
    pool_give_cached(&request_class.pool, &thread->requests, request);
    object_release(subject);
}

// Like request_finish, but returns false and does nothing for any other or incomplete request.
static always_inline bool request_finish_at_once(struct thread *thread, struct request **place,
                                                 MPI_Status *status)
{
    struct request *request = *place;
    if (request == request_already_done) {
        status_set(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
        *place = NULL;
        return true;
    }
    if (unlikely(!request) || unlikely(request->type != &receive_type) ||
        unlikely(!request_is_complete(request)) || unlikely(request->persistent) ||
        unlikely(request->transfer.span.layout) ||
        unlikely(request->transfer.length > request->transfer.span.bytes))
        return false;
    if (status)
        status_copy(status, &request->status);
    *place = NULL;
    request_recycle(thread, request);
    return true;
}
