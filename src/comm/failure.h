// Saves an error to report later, and makes all ranks of a collective call report the same error.
#pragma once

#include "core/comm.h"
#include "object/error.h"

// A saved error. A zeroed one means success.
struct failure {
    int class;
    char text[sizeof((struct thread *)NULL)->error_text];
};

// Saves `error` with the text from this thread's last error_set. Only the first error is kept.
void failure_note(struct failure *failure, int error);
// Returns the saved error as the current call's. `rank` is where it happened, or -1 for this rank.
int failure_raise(const struct failure *failure, int rank);

// Collective. If any rank passes an error, all return the error of the lowest such rank.
int agree_on_error(struct comm *comm, int error);
// Collective. Returns MPI_ERR_NOT_SAME unless all ranks pass the same value.
int agree_on_value(struct comm *comm, const char *name, int64_t value);
