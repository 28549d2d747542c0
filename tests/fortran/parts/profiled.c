// The calls of profiled.F90.
#include <mpi.h>
#include <stddef.h>

int main(void)
{
    int values[4] = {0}, got[2], rank, keyval;
    const int one = 1, zero = 0;
    MPI_Comm comm;
    MPI_Request requests[2];
    MPI_Datatype type = MPI_INT;
    MPI_Init(NULL, NULL);
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_rank(comm, &rank);
    PMPI_Comm_rank(comm, &rank);
    MPI_Irecv(got, 2, MPI_INT, 0, 0, comm, &requests[0]);
    MPI_Send(values, 2, MPI_INT, 0, 0, comm);
    MPI_Ialltoallw(MPI_IN_PLACE, &one, &zero, &type, values, &one, &zero, &type, comm,
                   &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keyval, NULL);
    MPI_Comm_set_attr(comm, keyval, NULL);
    MPI_Comm_set_name(comm, "name");
    MPI_Wtime();
    MPI_Comm_free(&comm);
    return MPI_Finalize();
}
