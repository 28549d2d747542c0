// Saves an error to report later, and makes all ranks of a collective call report the same error.
#include "comm/failure.h"

#include "coll/coll.h"

#include <stdio.h>

void failure_note(struct failure *failure, int error)
{
    if (!error || failure->class)
        return;
    failure->class = error;
    snprintf(failure->text, sizeof failure->text, "%s", error_cause());
}

int failure_raise(const struct failure *failure, int rank)
{
    if (!failure->class)
        return MPI_SUCCESS;
    return rank < 0 ? error_set(failure->class, "%s", failure->text)
                    : error_set(failure->class, "on rank %d: %s", rank, failure->text);
}

int agree_on_error(struct comm *comm, int error)
{
    if (comm->size == 1)
        return error;
    struct failure failure = {0};
    failure_note(&failure, error);
    int first = error ? comm->rank : comm->size;
    TRY(coll_allreduce(comm, MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN));
    if (first == comm->size)
        return MPI_SUCCESS;
    TRY(coll_bcast(comm, &failure, sizeof failure, first));
    return failure_raise(&failure, first == comm->rank ? -1 : first);
}

int agree_on_value(struct comm *comm, const char *name, int64_t value)
{
    int64_t bounds[] = {value, ~value};
    TRY(coll_allreduce(comm, MPI_IN_PLACE, bounds, 2, MPI_INT64_T, MPI_MAX));
    const long long most = bounds[0], least = ~bounds[1];
    if (least == most)
        return MPI_SUCCESS;
    return error_set(MPI_ERR_NOT_SAME,
                     "%s is %lld on one rank and %lld on another; it must be the same on all", name,
                     least, most);
}
