// The C half of callbacks.F90.
#include "check.h"

// With 0 bytes the attribute itself is the value.
void c_expects(MPI_Fint comm, int keyval, MPI_Aint value, int bytes)
{
    void *attribute;
    int found;
    MPI_Comm_get_attr(MPI_Comm_f2c(comm), keyval, &attribute, &found);
    CHECK(found);
    if (bytes == 0)
        CHECK_EQUAL((MPI_Aint)attribute, value);
    else
        CHECK_EQUAL(bytes == sizeof(int) ? *(int *)attribute : *(MPI_Aint *)attribute, value);
}

int c_sets(MPI_Fint comm, int keyval, MPI_Aint value)
{
    return MPI_Comm_set_attr(MPI_Comm_f2c(comm), keyval, (void *)value);
}

static int copy(MPI_Comm comm, int keyval, void *state, void *in, void *out, int *keep)
{
    CHECK_EQUAL(*(MPI_Aint *)in, (1L << 40) + 3);
    *(void **)out = in;
    *keep = true;
    return MPI_SUCCESS;
}

int c_keyval(void)
{
    int keyval;
    MPI_Comm_create_keyval(copy, MPI_COMM_NULL_DELETE_FN, &keyval, NULL);
    return keyval;
}

void c_reduces(MPI_Fint op)
{
    int value = 4;
    MPI_Reduce_local(&(int){3}, &value, 1, MPI_INTEGER, MPI_Op_f2c(op));
    CHECK_EQUAL(value, 34);
}

void c_knows_(const MPI_Fint *status, const MPI_Fint *statuses)
{
    CHECK(status == MPI_F_STATUS_IGNORE && statuses == MPI_F_STATUSES_IGNORE);
}

void c_knows_f08_(const void *status, const void *statuses)
{
#if !defined(OPEN_MPI) || OMPI_MAJOR_VERSION > 4
    CHECK(status == MPI_F08_STATUS_IGNORE && statuses == MPI_F08_STATUSES_IGNORE);
#endif
}
