// The time of an 8-byte ping-pong from each Fortran binding, as a multiple of the time from C.
// The languages take turns in short batches, since two jobs differ by more than they do.
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { TRIPS = 200, TURNS = 501 };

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

static double ratio(bounce *fortran, int rank, bool c_first)
{
    const double first = seconds(c_first ? bounce_c : fortran, rank);
    const double second = seconds(c_first ? fortran : bounce_c, rank);
    return c_first ? second / first : first / second;
}

int main(int argc, char **argv)
{
    static struct {
        const char *name;
        bounce *run;
        double ratios[TURNS];
    } bindings[] = {{.name = "mpif", .run = bounce_mpif},
                    {.name = "mpi", .run = bounce_mpi},
                    {.name = "mpi_f08", .run = bounce_mpi_f08}};
    const size_t count = sizeof bindings / sizeof *bindings;
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int turn = 0; turn < TURNS; turn++)
        for (size_t i = 0; i < count; i++)
            bindings[i].ratios[turn] = ratio(bindings[i].run, rank, turn % 2);
    for (size_t i = 0; i < count && rank == 0; i++) {
        qsort(bindings[i].ratios, TURNS, sizeof(double), compare);
        printf("result %s %g\n", bindings[i].name, bindings[i].ratios[TURNS / 2]);
    }
    MPI_Finalize();
    return 0;
}
