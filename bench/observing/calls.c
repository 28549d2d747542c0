// Prints the nanoseconds that one call takes: the median of several batches. The argument is query
// (MPI_Comm_rank), blocking, nonblocking or none. The rank sends to itself, so that no call waits.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCHES = 15, ROUNDS = 5000 };

// Each returns how many calls it made.
static int query(void)
{
    MPI_Comm_rank(MPI_COMM_WORLD, &(int){0});
    return 1;
}

static int blocking(void)
{
    long word = 0;
    MPI_Send(&word, 1, MPI_LONG, 0, 0, MPI_COMM_WORLD);
    MPI_Recv(&word, 1, MPI_LONG, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return 2;
}

static int nonblocking(void)
{
    long out = 0, in;
    MPI_Request requests[2];
    MPI_Irecv(&in, 1, MPI_LONG, 0, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&out, 1, MPI_LONG, 0, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    return 3;
}

static int by_size(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return EXIT_FAILURE;
    MPI_Init(&argc, &argv);
    if (strcmp(argv[1], "none") == 0)
        return MPI_Finalize();
    int (*pattern)(void) = strcmp(argv[1], "query") == 0      ? query
                           : strcmp(argv[1], "blocking") == 0 ? blocking
                                                              : nonblocking;
    double times[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        int calls = 0;
        const double start = MPI_Wtime();
        for (int round = 0; round < ROUNDS; round++)
            calls += pattern();
        times[batch] = 1e9 * (MPI_Wtime() - start) / calls;
    }
    qsort(times, BATCHES, sizeof *times, by_size);
    printf("%f\n", times[BATCHES / 2]);
    MPI_Finalize();
}
