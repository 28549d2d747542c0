// Floods of small messages: they are buffered generously, and memory stays within its bound.
// RUN: ranks=2
#include "hosts.h"
#include "resident.h"

#include <unistd.h>

enum { MIB = 1 << 20, UNEXPECTED_LIMIT = 256 * MIB, OVERFLOW_LIMIT = 64 * MIB, SLACK = 4 * MIB };

static MPI_Comm world = MPI_COMM_WORLD;

static void send_numbers(int count, int dest)
{
    for (int i = 0; i < count; i++)
        MPI_Send(&i, 1, MPI_INT, dest, 0, world);
}

static void receive_numbers(int count, int source)
{
    for (int i = 0, number; i < count; i++) {
        MPI_Recv(&number, 1, MPI_INT, source, 0, world, MPI_STATUS_IGNORE);
        CHECK_EQUAL(number, i);
    }
}

// Rank 1 first sleeps outside MPI, then stays in it without receiving, until it holds all that it
// may. However long it goes on from there, the sender is held back.
static void flood_a_sleeper(int rank)
{
    const int count = MEMORY_IS_MEASURABLE ? 10000000 : 100000;
    const long long slack = SLACK + network_memory(), before = resident_bytes();
    if (rank == 0) {
        send_numbers(count, 1);
        CHECK(!MEMORY_IS_MEASURABLE || resident_bytes() - before < OVERFLOW_LIMIT + slack);
        return;
    }
    usleep(500000);
    for (int found, rounds_left = 300; MEMORY_IS_MEASURABLE && rounds_left > 0;) {
        for (int i = 0; i < 1000; i++)
            MPI_Iprobe(0, 1, world, &found, MPI_STATUS_IGNORE);
        rounds_left -= resident_bytes() - before > UNEXPECTED_LIMIT - SLACK;
    }
    receive_numbers(count, 0);
    CHECK(!MEMORY_IS_MEASURABLE ||
          resident_bytes() - before < UNEXPECTED_LIMIT + OVERFLOW_LIMIT + slack);
}

static void million_pending_requests(int peer)
{
    const int count = MEMORY_IS_MEASURABLE ? 1000000 : 20000;
    MPI_Request *requests = allocate(count * sizeof(MPI_Request));
    int *numbers = allocate(count * sizeof *numbers);
    for (int i = 0; i < count; i++)
        MPI_Irecv(&numbers[i], 1, MPI_INT, peer, i, world, &requests[i]);
    MPI_Barrier(world);
    for (int i = count - 1; i >= 0; i--)
        MPI_Send(&i, 1, MPI_INT, peer, i, world);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(numbers[i], i);
    free(requests);
    free(numbers);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    const int rank = rank_in(world);
    flood_a_sleeper(rank);
    MPI_Barrier(world);

    // Unsafe by the standard, but common: both send everything before either receives.
    send_numbers(1000000, 1 - rank);
    receive_numbers(1000000, 1 - rank);

    million_pending_requests(1 - rank);
    MPI_Finalize();
}
