// Error handlers. An owner keeps a `struct errhandler *` at its class's errhandler_offset, and
// releases it when it is destroyed. While that is NULL, the initial handler applies.
//
// To give MPI_FILE_NULL a handler, make a static file whose index is minus that handle.
#pragma once

#include "object/callback.h"

struct errhandler;

extern struct object_class errhandler_class;

// Names the predefined handler that applies where none was set. A higher layer sets it before main.
extern MPI_Errhandler (*errhandler_initial)(void);

// A handler for objects of one class. The function gets `null_handle` where there is no object.
int errhandler_create(const struct object_class *class, const void *null_handle,
                      struct callback function, struct errhandler **errhandler);
// Whether objects of the class can use it; if not, an error.
int errhandler_check(const struct errhandler *errhandler, const struct object_class *class);

int errhandler_set(void *owner, struct errhandler *errhandler);
// The caller gets a reference.
struct errhandler *errhandler_get(void *owner);
// MPI_Comm_call_errhandler and its kin.
int errhandler_call(void *owner, int code);
