// A callback of the program, with the way to call it in the ABI and language that it came from.
#pragma once

#include "object/object.h"

struct callback {
    void (*function)(void);
    const struct caller *caller;
    bool large;  // it takes MPI_Count where the plain form takes int
    bool narrow; // its attribute values are Fortran's default integers, as in MPI-1
};

// There is one for each ABI and language. Each member converts objects to the program's handles,
// and calls `callback->function`.
struct caller {
    // The count fits an int, unless the callback is `large`.
    void (*reduce)(const struct callback *callback, void *in, void *inout, int64_t count,
                   struct object *datatype);
    // These two also handle the predefined callbacks, such as MPI_COMM_DUP_FN.
    int (*copy_attribute)(const struct callback *callback, struct object *owner, int keyval,
                          void *extra_state, void *value, void **copy, int *keep);
    int (*delete_attribute)(const struct callback *callback, struct object *owner, int keyval,
                            void *value, void *extra_state);
    void (*handle_error)(const struct callback *callback, struct object *subject, int *code);
    int (*query_request)(const struct callback *callback, void *extra_state, MPI_Status *status);
    int (*free_request)(const struct callback *callback, void *extra_state);
    int (*cancel_request)(const struct callback *callback, void *extra_state, bool complete);
    // For data representations. The count fits an int.
    int (*convert_data)(const struct callback *callback, void *in_memory, struct object *datatype,
                        int64_t count, void *in_file, int64_t position, void *extra_state);
    int (*file_extent)(const struct callback *callback, struct object *datatype, int64_t *extent,
                       void *extra_state);
};
