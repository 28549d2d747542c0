// The program's access to the fields of a status.
#include "object/status.h"

#include "core/request_api.h"

static int copy_field(int *to, int from)
{
    *to = from;
    return MPI_SUCCESS;
}

int lu_test_cancelled(const MPI_Status *status, int *flag)
{
    return copy_field(flag, status->MPI_internal[STATUS_CANCELLED] != 0);
}

int lu_status_set_cancelled(MPI_Status *status, int flag)
{
    return copy_field(&status->MPI_internal[STATUS_CANCELLED], flag);
}

int lu_status_set_source(MPI_Status *status, int source)
{
    return copy_field(&status->MPI_SOURCE, source);
}

int lu_status_set_tag(MPI_Status *status, int tag)
{
    return copy_field(&status->MPI_TAG, tag);
}

int lu_status_set_error(MPI_Status *status, int err)
{
    return copy_field(&status->MPI_ERROR, err);
}
