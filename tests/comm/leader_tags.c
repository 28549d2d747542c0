// The leaders' messages in MPI_Intercomm_create do not match those that --check sends for a pending
// collective on the same communicator, whatever the tag is.
// RUN: ranks=2 LUCID_CHECK=1
#include "check.h"

int main(void)
{
    MPI_Init(NULL, NULL);
    int rank, remote_size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int tag = 0; tag < 8; tag++) {
        MPI_Request barrier;
        MPI_Comm inter;
        if (rank == 1)
            MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
        MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, !rank, tag, &inter);
        if (rank == 0)
            MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
        MPI_Wait(&barrier, MPI_STATUS_IGNORE);
        MPI_Comm_remote_size(inter, &remote_size);
        CHECK_EQUAL(remote_size, 1);
        MPI_Comm_free(&inter);
    }
    return MPI_Finalize();
}
