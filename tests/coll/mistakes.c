// Wrong arguments and sizes that disagree give an error that says so, and leave the communicator
// fit for use; before it has shared memory, and after.
// RUN: ranks=2
// RUN: ranks=2 LUCID_ALIAS_IN_PLACE=on
#include "expect.h"

#define WORLD MPI_COMM_WORLD

static int rank;
static int small[4], large[100];

static void wrong_arguments(void)
{
    const int counts[] = {1, -1}, ones[] = {1, 1}, starts[] = {0, 1};
    const MPI_Datatype types[] = {MPI_INT, MPI_DATATYPE_NULL};
    CHECK_FAILS(MPI_Bcast(small, 1, MPI_INT, 2, WORLD), MPI_ERR_ROOT, "from 0 to 1");
    CHECK_FAILS(MPI_Allreduce(small, large, 1, MPI_FLOAT, MPI_BXOR, WORLD), MPI_ERR_OP, "op");
    CHECK_FAILS(MPI_Allgatherv(small, 1, MPI_INT, large, counts, starts, MPI_INT, WORLD),
                MPI_ERR_COUNT, "recvcounts[1]");
    CHECK_FAILS(MPI_Allgatherv(small, 1, MPI_INT, NULL, ones, starts, MPI_INT, WORLD),
                MPI_ERR_BUFFER, "recvbuf is NULL");
    CHECK_FAILS(MPI_Alltoallw(small, ones, starts, types, large, ones, starts, types, WORLD),
                MPI_ERR_TYPE, "block 1");
    CHECK_FAILS(MPI_Reduce(MPI_IN_PLACE, small, 1, MPI_INT, MPI_SUM, 1 - rank, WORLD),
                MPI_ERR_BUFFER, "only the root");
}

static void aliased_buffers(void)
{
    int both[2] = {rank + 1, rank + 1};
    if (!getenv("LUCID_ALIAS_IN_PLACE")) {
        CHECK_FAILS(MPI_Allreduce(both, both, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER,
                    "LUCID_ALIAS_IN_PLACE");
        CHECK_FAILS(MPI_Allgather(&both[rank], 1, MPI_INT, both, 1, MPI_INT, WORLD), MPI_ERR_BUFFER,
                    "MPI_IN_PLACE");
        return;
    }
    CHECK_EQUAL(MPI_Allgather(&both[rank], 1, MPI_INT, both, 1, MPI_INT, WORLD), MPI_SUCCESS);
    CHECK_EQUAL(MPI_Allreduce(both, both, 2, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
    CHECK(both[0] == 2 && both[1] == 4);
}

// Rank 0 sends more than rank 1 has room for.
static void expect_truncation(int code, const char *words)
{
    if (rank == 1)
        CHECK_FAILS(code, MPI_ERR_TRUNCATE, words);
}

static void sizes_that_disagree(void)
{
    const int count = rank ? 1 : 20;
    int *result = rank ? small : large + 50;
    MPI_Request request;
    small[2] = 77;
    expect_truncation(MPI_Bcast(result, count, MPI_INT, 0, WORLD), "rank 0 sent 80 bytes");
    MPI_Ibcast(result, count, MPI_INT, 0, WORLD, &request);
    expect_truncation(MPI_Wait(&request, MPI_STATUS_IGNORE), "): MPI_Wait: rank 0 sent 80 bytes");
    expect_truncation(MPI_Allgather(large, count, MPI_INT, result, count, MPI_INT, WORLD),
                      "rank 0 sent 80 bytes");
    expect_truncation(MPI_Alltoall(large, count, MPI_INT, result, count, MPI_INT, WORLD),
                      "rank 0 sent 80 bytes");
    CHECK_FAILS(MPI_Allreduce(large, result, count, MPI_INT, MPI_SUM, WORLD), MPI_ERR_TRUNCATE,
                "all ranks");
    CHECK_EQUAL(small[2], 77);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    rank = rank_in(WORLD);
    for (int round = 0; round < 20; round++) {
        wrong_arguments();
        aliased_buffers();
        sizes_that_disagree();
        int sum = round;
        CHECK_EQUAL(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
        CHECK_EQUAL(sum, 2 * round);
    }
    MPI_Finalize();
}
