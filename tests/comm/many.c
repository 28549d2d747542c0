// Communicators have no fixed count, and freed ones leave nothing behind.
// RUN: ranks=2
#include "check.h"

#include <unistd.h>

// The sanitizers are slow, and hold freed memory back.
#ifdef __SANITIZE_ADDRESS__
enum { LIVE = 10000, ROUNDS = 10000, MEASURED = false };
#else
enum { LIVE = 100000, ROUNDS = 1000000, MEASURED = true };
#endif

static long resident_bytes(void)
{
    char line[128], *end;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fgets(line, sizeof line, file));
    fclose(file);
    CHECK(strtol(line, &end, 10) > 0);
    return strtol(end, NULL, 10) * sysconf(_SC_PAGESIZE);
}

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
    const long before = resident_bytes();
    duplicate_and_free(ROUNDS);
    CHECK(!MEASURED || resident_bytes() - before < ROUNDS / 2);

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
