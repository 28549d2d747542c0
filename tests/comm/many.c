// Communicators have no fixed count, and freed ones leave nothing behind.
// RUN: ranks=2
#include "hosts.h"
#include "resident.h"

enum { LIVE = 100000, ROUNDS = MEMORY_IS_MEASURABLE ? 1000000 : 10000 };

static void duplicate_and_free(int rounds)
{
    for (int round = 0; round < rounds; round++) {
        MPI_Comm comm;
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        if (round % 100 == 0)
            MPI_Barrier(comm);
        MPI_Comm_free(&comm);
    }
}

int main(void)
{
    MPI_Init(NULL, NULL);
    duplicate_and_free(ROUNDS / 10);
    const long long before = resident_bytes() + network_memory();
    duplicate_and_free(ROUNDS);
    CHECK(!MEMORY_IS_MEASURABLE || resident_bytes() - before < ROUNDS / 2);

    const int other = 1 - rank_in(MPI_COMM_WORLD);
    MPI_Comm *comms = allocate(LIVE * sizeof(MPI_Comm));
    for (int i = 0; i < LIVE; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
        MPI_Send(&i, 1, MPI_INT, other, 0, comms[i]);
    }
    for (int i = LIVE - 1, got; i >= 0; i--) {
        MPI_Recv(&got, 1, MPI_INT, other, 0, comms[i], MPI_STATUS_IGNORE);
        CHECK_EQUAL(got, i);
        MPI_Comm_free(&comms[i]);
    }
    free(comms);
    MPI_Finalize();
}
