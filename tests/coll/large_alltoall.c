// Among many ranks, an alltoall of large blocks reads them from the senders' buffers, or sends
// messages if it cannot. It does not take many rounds through small cells.
// RUN: ranks=40 one_host
// RUN: ranks=40 one_host LUCID_SINGLE_COPY=off
#include "watch.h"

enum { COUNT = 16 << 10 };

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm world = MPI_COMM_WORLD;
    const int rank = rank_in(world), size = size_of(world);
    const struct variable algorithm = watch_variable("alltoall_last_algorithm", STATE, world);
    int *out, *in = allocate((size_t)size * COUNT * sizeof *in);
    if (rank % 2)
        MPI_Alloc_mem((MPI_Aint)size * COUNT * sizeof *out, MPI_INFO_NULL, &out);
    else
        out = allocate((size_t)size * COUNT * sizeof *out);
    for (int i = 0; i < size * COUNT; i++)
        out[i] = i * size + rank;
    MPI_Alltoall(out, COUNT, MPI_INT, in, COUNT, MPI_INT, world);
    CHECK(state_is(algorithm, getenv("LUCID_SINGLE_COPY") ? "direct" : "reads"));
    for (int i = 0; i < size * COUNT; i++)
        CHECK(in[i] == (rank * COUNT + i % COUNT) * size + i / COUNT);
    MPI_Alltoall(out, 16, MPI_INT, in, 16, MPI_INT, world);
    CHECK(state_is(algorithm, "cells"));
    if (rank % 2)
        MPI_Free_mem(out);
    else
        free(out);
    free(in);
    MPI_Finalize();
}
