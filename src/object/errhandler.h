// Error handlers. An owner keeps a `struct errhandler *` at its class's errhandler_offset, and
// releases it when it is destroyed. While that is NULL, the initial handler applies.
//
// The owner of MPI_FILE_NULL's handler is a static file object, whose index is minus that handle.
#pragma once

#include "object/callback.h"

struct errhandler;

extern struct object_class errhandler_class;

// Registers the function that finds the handler of objects that have none. Call once, before main.
void errhandler_register_initial(MPI_Errhandler (*find)(void));

// A handler for objects of one class. The function gets `null_handle` where there is no object.
int errhandler_create(const struct object_class *class, const void *null_handle,
                      struct callback function, struct errhandler **errhandler);
// Returns an error unless objects of that class can use the handler.
int errhandler_check(const struct errhandler *errhandler, const struct object_class *class);

int errhandler_set(void *owner, struct errhandler *errhandler);
// The caller gets a reference.
struct errhandler *errhandler_get(void *owner);
// Implements MPI_Comm_call_errhandler and the same call on other objects.
int errhandler_call(void *owner, int code);
