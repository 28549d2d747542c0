// Generalized requests: operations that the program itself carries out.
#include "core/request.h"
#include "core/request_api.h"
#include "object/callback.h"

#include <stdlib.h>

struct grequest {
    struct callback query, free, cancel;
    void *extra_state;
};

static int describe(int code, const char *role)
{
    return code ? error_set(code, "the request's %s function returned %d", role, code) : code;
}

static int query(struct request *request)
{
    const struct grequest *state = request->state;
    const struct callback *callback = &state->query;
    if (!callback->function)
        return MPI_SUCCESS;
    return describe(callback->caller->query_request(callback, state->extra_state, &request->status),
                    "query");
}

static int cancel(struct request *request)
{
    const struct grequest *state = request->state;
    const struct callback *callback = &state->cancel;
    if (!callback->function)
        return MPI_SUCCESS;
    const bool complete = request_is_complete(request);
    return describe(callback->caller->cancel_request(callback, state->extra_state, complete),
                    "cancel");
}

static int release(struct request *request)
{
    const struct grequest state = *(struct grequest *)request->state;
    free(request->state);
    if (!state.free.function)
        return MPI_SUCCESS;
    return describe(state.free.caller->free_request(&state.free, state.extra_state), "free");
}

static const struct request_type grequest_type = {
    .name = "a generalized request", .cancel = cancel, .outcome = query, .free = release};

int lu_grequest_start(struct callback query_fn, struct callback free_fn, struct callback cancel_fn,
                      void *extra_state, struct request **request)
{
    struct grequest *state = malloc(sizeof *state);
    *request = state ? request_create(&grequest_type, NULL) : NULL;
    if (!*request) {
        free(state);
        return error_no_memory();
    }
    *state = (struct grequest){query_fn, free_fn, cancel_fn, extra_state};
    (*request)->state = state;
    return MPI_SUCCESS;
}

int lu_grequest_complete(struct request *request)
{
    if (request->type != &grequest_type)
        return error_set(MPI_ERR_REQUEST, "the request is %s; it must come from MPI_Grequest_start",
                         request->type->name);
    request_complete(request);
    return MPI_SUCCESS;
}
