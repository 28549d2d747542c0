// Repeats a few collectives on two communicators, for test_log.py.
#include "check.h"

int main(void)
{
    MPI_Init(NULL, NULL);
    int value = 0;
    for (int i = 0; i < 40; i++)
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    // The second duplicate takes the memory of the first.
    for (int copy = 0; copy < 2; copy++) {
        MPI_Comm comm;
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        MPI_Comm_set_name(comm, "copy");
        for (int i = 0; i < 3; i++) {
            MPI_Request request;
            MPI_Ibcast(&value, 1, MPI_INT, 0, comm, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
        MPI_Comm_free(&comm);
    }
    MPI_Finalize();
}
