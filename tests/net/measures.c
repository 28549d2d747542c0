// The network's variables count what crosses it, and nobody is looked up before the first message.
// RUN: ranks=3 threads LUCID_TRANSPORT=net LUCID_DEADLOCK=off
#include "watch.h"

#define WORLD MPI_COMM_WORLD

enum { LARGE = 40 << 20 };

static void bounce(int rank, char *data, int bytes)
{
    if (rank == 0)
        MPI_Send(data, bytes, MPI_CHAR, 1, 0, WORLD);
    MPI_Recv(data, bytes, MPI_CHAR, !rank, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1)
        MPI_Send(data, bytes, MPI_CHAR, 0, 0, WORLD);
}

static void talk(int rank)
{
    const struct variable peers = watch_variable("network_peers", COUNTER, WORLD),
                          look_ups = watch_variable("network_look_ups", COUNTER, WORLD),
                          messages = watch_variable("network_messages", COUNTER, WORLD),
                          bytes = watch_variable("network_bytes", AGGREGATE, WORLD),
                          fetched = watch_variable("network_fetched_bytes", AGGREGATE, WORLD),
                          dropped = watch_variable("network_dropped", COUNTER, WORLD);
    // Rank 2 says when both watch, since the network takes a message whatever the program does.
    MPI_Sendrecv(NULL, 0, MPI_INT, 2, 0, NULL, 0, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE);
    char *data = allocate(LARGE);
    bounce(rank, data, 1000);
    bounce(rank, data,
           0); // the first may have waited for a connection, and is counted as it leaves

    CHECK(value_of(peers) == 2 && value_of(look_ups) >= 1);
    CHECK(value_of(messages) >= 2 && value_of(bytes) > 1000);
    CHECK_EQUAL(value_of(fetched), 0);

    data[LARGE - 1] = (char)!rank;
    bounce(rank, data, LARGE);
    CHECK_EQUAL(data[LARGE - 1], 1);
    CHECK_EQUAL(value_of(fetched), LARGE);
    CHECK(value_of(bytes) < 1 << 20);
    CHECK_EQUAL(value_of(dropped), 0);
    free(data);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    const int rank = rank_in(WORLD);
    if (rank < 2)
        talk(rank);
    for (int other = 0; rank == 2 && other < 2; other++)
        MPI_Recv(NULL, 0, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE);
    for (int other = 0; rank == 2 && other < 2; other++)
        MPI_Send(NULL, 0, MPI_INT, other, 0, WORLD);
    MPI_Finalize();
}
