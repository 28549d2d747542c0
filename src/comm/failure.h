// Errors that outlive their call, or that all ranks must report.
#pragma once

#include "core/comm.h"
#include "object/error.h"

// Zeroed, nothing has failed.
struct failure {
    int class;
    char text[sizeof((struct thread *)NULL)->error_text];
};

// Keeps the error that this thread has just described, unless it is success or not the first.
void failure_note(struct failure *failure, int error);
// Makes it the error of the present call. `rank` is where it happened, or -1 for here.
int failure_raise(const struct failure *failure, int rank);

// Collective: if any rank has an error, all return that of the lowest.
int agree_on_error(struct comm *comm, int error);
// Collective: an error unless all ranks give the same value.
int agree_on_value(struct comm *comm, const char *name, int64_t value);
