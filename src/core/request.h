// An operation in progress. Any layer can make its own kind, by giving it a request_type.
#pragma once

#include "core/comm.h"
#include "core/transfer.h"
#include "object/error.h"

// Each member may be NULL. None is called under a lock.
struct request_type {
    const char *name; // for messages: "a collective"
    // Begins one round of a persistent request.
    int (*start)(struct request *request);
    int (*cancel)(struct request *request);
    // Returns the outcome of a completed round, and may amend the status. It runs in the thread
    // that waits or tests, perhaps more than once. By default the outcome is status.MPI_ERROR.
    int (*outcome)(struct request *request);
    // Releases what the request holds, once it is complete and the program is done with it.
    int (*free)(struct request *request);
    bool must_be_waited_for; // freeing it while it is active is an error
};

struct request {
    struct object object;
    _Atomic bool complete;
    bool persistent;
    bool active;   // started, and not yet seen complete by the program
    bool blocking; // on the stack of a thread that waits for nothing else
    const struct request_type *type;
    struct object *subject; // retained: the communicator, window or file that it belongs to
    MPI_Status status;
    struct list abandoned;
    union {
        struct transfer transfer; // a send or a receive
        void *state;              // any other kind
    };
};

extern struct object_class request_class;

// The three forms of a collective. The blocking one has no request.
struct request_form {
    enum { FORM_BLOCKING, FORM_NONBLOCKING, FORM_PERSISTENT } kind;
    struct request **request;
};

// An active, incomplete request with an empty status; NULL when out of memory.
struct request *request_create(const struct request_type *type, void *subject);

// Turns a new request into a persistent one that has not been started.
static inline void request_make_persistent(struct request *request)
{
    request->persistent = true;
    request->active = false;
    store_relaxed(&request->complete, true);
}

// Any thread may call it, once the status is set. The request may be gone when it returns.
void request_complete(struct request *request);

static inline bool request_is_complete(const struct request *request)
{
    return load_acquire(&request->complete); // pairs with the release that completes it
}

// Takes the outcome of a complete request: fills the status (or NULL), then frees the request and
// clears the pointer, unless it is persistent.
int request_finish(struct request **request, MPI_Status *status);
// Waits, then finishes. NULL and inactive requests give an empty status.
int request_wait(struct request **request, MPI_Status *status);
// Lets go of a request, complete or not.
int request_abandon(struct request *request);
