// In a large job rings start small. The eager limit holds all the same, and a busy pair's ring
// grows.
// RUN: ranks=260 one_host
#include "watch.h"

enum { EAGER_BYTES = 16 << 10, LARGE_BYTES = 200 << 10, FULL_RING = 256 << 10 };

static MPI_Comm world = MPI_COMM_WORLD;
static char out[LARGE_BYTES], in[LARGE_BYTES];

static void exchange(int peer, int bytes, int round)
{
    memset(out, round, bytes);
    if (bytes <= EAGER_BYTES) {
        MPI_Send(out, bytes, MPI_BYTE, peer, 0, world);
        MPI_Recv(in, bytes, MPI_BYTE, peer, 0, world, MPI_STATUS_IGNORE);
    } else {
        MPI_Sendrecv(out, bytes, MPI_BYTE, peer, 0, in, bytes, MPI_BYTE, peer, 0, world,
                     MPI_STATUS_IGNORE);
    }
    CHECK(memcmp(in, out, bytes) == 0);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    const int rank = rank_in(world);
    if (rank < 2) {
        const struct variable memory = watch_variable("ring_memory", LEVEL, world);
        exchange(1 - rank, 8, 1);
        const double first = value_of(memory);
        CHECK(first > 0 && 4 * first < FULL_RING);
        exchange(1 - rank, 8, 2);
        for (int round = 0; round < 20; round++)
            exchange(1 - rank, EAGER_BYTES, round);
        CHECK(value_of(memory) > first && value_of(memory) < FULL_RING);
        exchange(1 - rank, 8, 3);
        for (int round = 0; round < 20; round++)
            exchange(1 - rank, round % 2 ? LARGE_BYTES : round, round);
        CHECK(value_of(memory) > FULL_RING);
        for (int other = 2 + rank; other < size_of(world); other += 2)
            MPI_Send(NULL, 0, MPI_BYTE, other, 1, world);
    } else {
        // The other ranks would otherwise open rings to those two in MPI_Finalize.
        MPI_Recv(NULL, 0, MPI_BYTE, rank % 2, 1, world, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
}
