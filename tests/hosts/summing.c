// Logs sums of doubles whose last bits depend on the order of addition, with messages always in
// flight. It runs for argv[1] steps; with 0, until there is a file named "stop". Given argv[2], its
// last rank saves the job there after the first step.
#include "check.h"

#include <math.h>
#include <unistd.h>

enum { LONG = 30000 };

static double own[LONG], passed[LONG], sums[LONG];

static double take_step(int rank, int size)
{
    MPI_Request requests[2];
    MPI_Irecv(passed, LONG, MPI_DOUBLE, (rank + 1) % size, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(own, LONG, MPI_DOUBLE, (rank + size - 1) % size, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Allreduce(own, sums, LONG, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    double total = 0;
    for (int i = 0; i < LONG; i++)
        total += own[i] = sin(7 * sums[i] + passed[i] + rank);
    MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return total;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    const int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    const long steps = strtol(argv[1], NULL, 10);
    FILE *log = rank == 0 ? fopen("log", "w") : NULL;
    for (int i = 0; i < LONG; i++)
        own[i] = 1.0 / (i + rank + 3);
    for (int step = 1, stops = false, restarted; !stops; step++) {
        const double total = take_step(rank, size);
        if (rank == 0)
            CHECK(log && fprintf(log, "%a\n", total) > 0 && fflush(log) == 0);
        if (step == 1 && argc > 2 && rank == size - 1) {
            MPIX_Checkpoint(MPI_COMM_SELF, argv[2], &restarted);
            puts(restarted ? "restarted" : "saved");
        }
        stops = steps ? step == steps : access("stop", F_OK) == 0;
        MPI_Bcast(&stops, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    if (log)
        fclose(log);
    return MPI_Finalize();
}
