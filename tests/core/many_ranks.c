// A rank that talks to few peers stays small in a large job, and one rank can hear from all.
// RUN: ranks=256
// RUN: ranks=65 LUCID_RING_CELLS=2
#include "hosts.h"
#include "resident.h"

enum { WORDS = 1024, ROUNDS = 20, FLOOD = 20, MEMORY_BOUND = 2 << 20 };

static MPI_Comm world = MPI_COMM_WORLD;

static void talk_to_neighbours(int rank, int size)
{
    static int out[WORDS], in[WORDS];
    const int steps[] = {1, size - 1, 16, size - 16};
    for (int round = 0; round < ROUNDS; round++) {
        const int step = steps[round % 4], source = (rank + size - step) % size;
        out[WORDS - 1] = rank + round;
        MPI_Sendrecv(out, WORDS, MPI_INT, (rank + step) % size, 0, in, WORDS, MPI_INT, source, 0,
                     world, MPI_STATUS_IGNORE);
        CHECK_EQUAL(in[WORDS - 1], source + round);
    }
    int sum;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, world);
    CHECK_EQUAL(sum, size * (size - 1) / 2);
}

static void hear_from_all(int size)
{
    int *expected = allocate(size * sizeof *expected);
    for (int i = 0, number; i < (size - 1) * FLOOD; i++) {
        MPI_Status status;
        MPI_Recv(&number, 1, MPI_INT, MPI_ANY_SOURCE, 1, world, &status);
        CHECK_EQUAL(number, expected[status.MPI_SOURCE]++);
    }
    free(expected);
}

int main(void)
{
    const long long before = resident_bytes();
    MPI_Init(NULL, NULL);
    const int rank = rank_in(world), size = size_of(world);
    talk_to_neighbours(rank, size);
    const long long growth = resident_bytes() - before;
    CHECK(!MEMORY_IS_MEASURABLE || growth < MEMORY_BOUND + network_memory());
    MPI_Barrier(world);
    if (rank == 0)
        hear_from_all(size);
    for (int i = 0; rank != 0 && i < FLOOD; i++)
        MPI_Send(&i, 1, MPI_INT, 0, 1, world);
    MPI_Finalize();
}
