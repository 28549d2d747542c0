// How a failure travels: as its error class, with a sentence about it kept by the thread.
#pragma once

#include "object/object.h"

// One call of the program into the library.
struct call {
    const char *name;
    const void *caller;     // the address that it returns to
    struct object *subject; // whose error handler applies; NULL for the default
    struct object *blamed;  // set by error_blame, in place of the subject
    struct call *outer;
};

// Describes the error that the caller is about to return, and returns its class.
// The entry point puts the function's name in front.
int error_set(int class, const char *format, ...) printf_like(2, 3) rarely_called;
int error_no_memory(void) rarely_called;

// The description that this call has just set, without its name, for another call to report.
const char *error_cause(void);

// The present call's error belongs to this object, which need not be among its arguments.
void error_blame(void *object);

// Runs the subject's error handler, and returns the code if that returns. The subject may also be
// an error handler itself, or NULL for MPI_COMM_SELF's.
int errhandler_raise(struct object *subject, int code);

// Leaves the function with the error of a step that failed.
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
