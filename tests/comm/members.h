// Checks the members of a communicator by sending messages through it.
#pragma once

#include "expect.h"

enum { MOST_RANKS = 16 };

// `own` is a number that stands for this process; `expected` lists those of the peers, in order.
static inline void check_peers(MPI_Comm comm, int own, int count, const int *expected)
{
    int inter, peers, got[MOST_RANKS] = {0};
    MPI_Comm_test_inter(comm, &inter);
    (inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &peers);
    CHECK_EQUAL(peers, count);
    MPI_Allgather(&own, 1, MPI_INT, got, 1, MPI_INT, comm);
    for (int rank = 0; rank < count; rank++)
        CHECK_EQUAL(got[rank], expected[rank]);
}

static inline void check_and_free(MPI_Comm comm, int own, int count, const int *expected)
{
    check_peers(comm, own, count, expected);
    MPI_Comm_free(&comm);
}
