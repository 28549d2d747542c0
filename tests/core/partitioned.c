// Partitioned communication: unlike partitionings and layouts, pairing in order, threads that mark
// partitions, and a partition that arrives before the others are ready.
// RUN: ranks=1,2 threads
#include "check.h"

#include <pthread.h>

enum { SENT_PARTS = 6, RECEIVED_PARTS = 4 };

static int peer;
static MPI_Request send, receive;

static void *mark_ready(void *partition)
{
    MPI_Pready(*(int *)partition, send);
    return NULL;
}

static void first_partition_comes_early(const int *in, int stride, int round)
{
    int arrived = false;
    MPI_Pready_range(0, 1, send);
    while (!arrived)
        MPI_Parrived(receive, 0, &arrived);
    CHECK_EQUAL(in[stride], 1 + round);
    MPI_Parrived(receive, 1, &arrived);
    CHECK(!arrived);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void run_round(int *out, const int *in, int total, int stride, int round)
{
    for (int i = 0; i < total; i++)
        out[i] = i + round;
    MPI_Start(&receive);
    MPI_Start(&send);
    first_partition_comes_early(in, stride, round);
    int late[] = {5, 2, 4, 3};
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, mark_ready, &late[i]);
    MPI_Pready_list(2, late + 2, send);
    MPI_Status status;
    MPI_Wait(&receive, &status);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    int count;
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(count == total && status.MPI_SOURCE == peer && status.MPI_TAG == 9);
    for (int i = 0; i < total * stride; i++)
        CHECK_EQUAL(in[i], i % stride ? 0 : i / stride + round);
}

static void transfer(int total, int stride)
{
    int *out = allocate(total * sizeof(int)), *in = allocate(total * sizeof(int) * stride);
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_INT, 0, stride * (MPI_Aint)sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    MPI_Psend_init(out, SENT_PARTS, total / SENT_PARTS, MPI_INT, peer, 9, MPI_COMM_WORLD,
                   MPI_INFO_NULL, &send);
    MPI_Precv_init(in, RECEIVED_PARTS, total / RECEIVED_PARTS, spaced, peer, 9, MPI_COMM_WORLD,
                   MPI_INFO_NULL, &receive);
    MPI_Type_free(&spaced);
    for (int round = 0; round < 3; round++)
        run_round(out, in, total, stride, round);
    MPI_Request_free(&send);
    MPI_Request_free(&receive);
    free(out);
    free(in);
}

static void pairs_by_init_not_by_start(void)
{
    int out[2] = {1, 2}, in[2] = {0};
    MPI_Request requests[4];
    for (int i = 0; i < 2; i++) {
        MPI_Psend_init(&out[i], 1, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                       &requests[i]);
        MPI_Precv_init(&in[i], 1, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                       &requests[3 - i]);
    }
    MPI_Startall(4, requests);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_EQUAL(MPI_Pready(1, requests[0]), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Pready(0, requests[2]), MPI_ERR_REQUEST);
    MPI_Pready(0, requests[1]);
    MPI_Pready(0, requests[0]);
    CHECK_EQUAL(MPI_Pready(0, requests[0]), MPI_ERR_ARG);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    CHECK(in[0] == 1 && in[1] == 2);
    for (int i = 0; i < 4; i++)
        MPI_Request_free(&requests[i]);
}

static void empty_partitions_arrive_when_ready(void)
{
    int arrived;
    MPI_Psend_init(NULL, 4, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &send);
    MPI_Precv_init(NULL, 2, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &receive);
    MPI_Start(&receive);
    MPI_Start(&send);
    MPI_Pready_range(1, 3, send);
    do
        MPI_Parrived(receive, 1, &arrived);
    while (!arrived);
    MPI_Parrived(receive, 0, &arrived);
    CHECK(!arrived);
    MPI_Pready(0, send);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    MPI_Request_free(&send);
    MPI_Request_free(&receive);
}

int main(void)
{
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    peer = size_of(MPI_COMM_WORLD) - 1 - rank_in(MPI_COMM_WORLD);
    for (int stride = 1; stride <= 2; stride++) {
        transfer(12, stride);
        transfer(120000, stride);
    }
    pairs_by_init_not_by_start();
    empty_partitions_arrive_when_ready();
    MPI_Finalize();
}
