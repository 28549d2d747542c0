// Turns the system's errors into MPI's, and spreads one rank's error to all.
#include "io/failure.h"

#include "coll/coll.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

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

static int class_of(int number)
{
    switch (number) {
    case ENOENT:
        return MPI_ERR_NO_SUCH_FILE;
    case EEXIST:
        return MPI_ERR_FILE_EXISTS;
    case EACCES:
    case EPERM:
        return MPI_ERR_ACCESS;
    case EROFS:
        return MPI_ERR_READ_ONLY;
    case ENOSPC:
        return MPI_ERR_NO_SPACE;
    case EDQUOT:
        return MPI_ERR_QUOTA;
    case EBUSY:
    case ETXTBSY:
        return MPI_ERR_FILE_IN_USE;
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR:
        return MPI_ERR_BAD_FILE;
    case ENOMEM:
        return MPI_ERR_NO_MEM;
    default:
        return MPI_ERR_IO;
    }
}

int error_from_system(int number, const char *action, const char *path)
{
    // Of a path that would crowd out the reason, the end says most.
    enum { LONGEST_SHOWN = 280 };
    const int64_t cut = max64(0, (int64_t)strlen(path) - LONGEST_SHOWN);
    char reason[64];
    return error_set(class_of(number), "cannot %s \"%s%s\": %s", action, cut ? "..." : "",
                     path + cut, strerror_r(number, reason, sizeof reason));
}
