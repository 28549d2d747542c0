// Receives into memory that was never written, and looks at all of it. Under valgrind, that shows
// whether data that arrives is known to be defined.
#include "check.h"

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    const int rank = rank_in(MPI_COMM_WORLD);
    for (int count = 1; count <= 1 << 20; count *= 16) {
        int *data = malloc(count * sizeof *data), *sums = malloc(count * sizeof *sums);
        CHECK(data && sums);
        for (int i = 0; rank == 1 && i < count; i++)
            data[i] = i;
        if (rank == 1)
            MPI_Send(data, count, MPI_INT, 0, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(data, count, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Allreduce(data, sums, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        for (int i = 0; i < count; i++)
            CHECK(data[i] == i && sums[i] == 2 * i);
        free(data);
        free(sums);
    }
    MPI_Finalize();
    return 0;
}
