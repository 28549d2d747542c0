// The time of an 8-byte ping-pong from each Fortran binding, as a multiple of the time from C.
// The languages take turns in short batches, since two jobs differ by more than they do.
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { TRIPS = 1000, TURNS = 201 };

// Each side sends on what it received, after counting the hop.
typedef void bounce(int64_t *hops, int rank, int trips);
bounce bounce_mpif, bounce_mpi, bounce_mpi_f08;

static void bounce_c(int64_t *hops, int rank, int trips)
{
    for (int i = 0; i < trips; i++) {
        if (rank == 0)
            MPI_Send(hops, 1, MPI_INTEGER8, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(hops, 1, MPI_INTEGER8, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        ++*hops;
        if (rank == 1)
            MPI_Send(hops, 1, MPI_INTEGER8, 0, 0, MPI_COMM_WORLD);
    }
}

static double seconds(bounce *run, int rank)
{
    int64_t hops = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    run(&hops, rank, TRIPS);
    const double elapsed = MPI_Wtime() - start;
    if (hops != 2 * TRIPS - rank)
        MPI_Abort(MPI_COMM_WORLD, 1);
    return elapsed;
}

static int compare(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static void measure(const char *name, bounce *fortran, int rank)
{
    double ratios[TURNS];
    for (int turn = 0; turn < TURNS; turn++) {
        const double first = seconds(turn % 2 ? fortran : bounce_c, rank);
        const double second = seconds(turn % 2 ? bounce_c : fortran, rank);
        ratios[turn] = turn % 2 ? first / second : second / first;
    }
    qsort(ratios, TURNS, sizeof *ratios, compare);
    if (rank == 0)
        printf("result %s %g\n", name, ratios[TURNS / 2]);
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    measure("mpif", bounce_mpif, rank);
    measure("mpi", bounce_mpi, rank);
    measure("mpi_f08", bounce_mpi_f08, rank);
    MPI_Finalize();
    return 0;
}
