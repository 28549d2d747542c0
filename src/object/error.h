// A function that fails returns an error class, and leaves a description in its struct thread.
#pragma once

#include "object/object.h"

// One MPI call that the program has in progress.
struct call {
    const char *name;
    const void *caller;     // the address that it returns to
    struct object *subject; // whose error handler applies; NULL for the default
    struct object *blamed;  // set by error_blame, in place of the subject
    struct call *outer;
};

// Records the description of the error that the caller is about to return, after the name of the
// MPI call in progress. Returns `class`.
int error_set(int class, const char *format, ...) printf_like(2, 3) rarely_called;
int error_no_memory(void) rarely_called;

// The description that this call has just recorded, without the call's name in front.
const char *error_cause(void);

// Sends this call's error to the handler of that object, which need not be among its arguments.
// Only the first use in a call counts.
void error_blame(void *object);

// Runs the subject's error handler, and returns the code if the handler returns. The subject may
// also be an error handler itself, or NULL for an error that has no object.
int errhandler_raise(struct object *subject, int code);

// Returns from the enclosing function if the step fails, with the step's error.
#define TRY(step)                  \
    do {                           \
        const int error_ = (step); \
        if (unlikely(error_))      \
            return error_;         \
    } while (0)

// The static analyzer cannot see that these never return MPI_SUCCESS.
#ifdef __clang_analyzer__
#define error_set(class, ...) (error_set(class, __VA_ARGS__), (class))
#define error_no_memory() (error_no_memory(), MPI_ERR_NO_MEM)
#endif
