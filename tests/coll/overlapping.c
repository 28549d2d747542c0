// Collectives that are under way together: many on one communicator, in any order on several, from
// several threads, and after the program has freed what they use.
// RUN: ranks=2,5 threads
// RUN: ranks=3 threads LUCID_BOARD_LIMIT=2
#include "check.h"

#include <pthread.h>

enum { AT_ONCE = 200, THREADS = 4 };

static int rank, size;

static void many_on_one_communicator(void)
{
    MPI_Request requests[AT_ONCE];
    int values[AT_ONCE];
    for (int i = 0; i < AT_ONCE; i++) {
        values[i] = rank + i;
        if (i % 2)
            MPI_Ibcast(&values[i], 1, MPI_INT, i % size, MPI_COMM_WORLD, &requests[i]);
        else
            MPI_Iallreduce(MPI_IN_PLACE, &values[i], 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD,
                           &requests[i]);
        if (i % 5 == 0)
            MPI_Barrier(MPI_COMM_WORLD);
    }
    for (int i = AT_ONCE - 1; i >= 0; i--) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        CHECK_EQUAL(values[i], i + (i % 2 ? i % size : size - 1));
    }
}

static void persistent_in_any_order(void)
{
    MPI_Request requests[2];
    int own[2], sums[2];
    for (int i = 0; i < 2; i++)
        MPI_Allreduce_init(&own[i], &sums[i], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL,
                           &requests[i]);
    for (int round = 0; round < 20; round++) {
        own[0] = round;
        own[1] = -round;
        MPI_Start(&requests[rank % 2]);
        MPI_Start(&requests[1 - rank % 2]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK(sums[0] == round * size && sums[1] == -round * size);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void add_pairs(void *in, void *inout, int *count, MPI_Datatype *type)
{
    for (int i = 0; i < 2 * *count; i++)
        ((int *)inout)[i] += ((int *)in)[i];
}

static void arguments_freed_early(void)
{
    MPI_Comm comm;
    MPI_Datatype pair;
    MPI_Op op;
    MPI_Request request;
    int sums[2] = {1, 2};
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    MPI_Op_create(add_pairs, true, &op);
    MPI_Iallreduce(MPI_IN_PLACE, sums, 1, pair, op, comm, &request);
    MPI_Comm_free(&comm);
    MPI_Type_free(&pair);
    MPI_Op_free(&op);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(sums[0] == size && sums[1] == 2 * size);
}

// Rank 0 needs the others' part in a barrier while they are in a collective that waits for it.
static void progress_while_blocked(void)
{
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    if (rank == 0)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void freed_once_complete(void)
{
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; !done;)
        MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    CHECK(request == MPI_REQUEST_NULL);
}

// Each duplicate lives long enough to get shared memory, which the next one may then reuse.
static void *use_duplicates(void *parent)
{
    for (int life = 0; life < 4; life++) {
        MPI_Comm comm;
        MPI_Comm_dup(*(MPI_Comm *)parent, &comm);
        for (int round = 0; round < 40; round++) {
            int sum = round;
            MPI_Request request = MPI_REQUEST_NULL;
            if (round % 4)
                MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
            else
                MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            CHECK_EQUAL(sum, round * size);
        }
        MPI_Comm_free(&comm);
    }
    return NULL;
}

static void from_threads(void)
{
    MPI_Comm parents[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &parents[i]);
        CHECK_EQUAL(pthread_create(&threads[i], NULL, use_duplicates, &parents[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        MPI_Comm_free(&parents[i]);
    }
}

int main(void)
{
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    many_on_one_communicator();
    persistent_in_any_order();
    arguments_freed_early();
    progress_while_blocked();
    freed_once_complete();
    from_threads();
    MPI_Finalize();
}
