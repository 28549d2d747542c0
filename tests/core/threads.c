// Threads exchange messages of mixed sizes, on communicators of their own and on a shared one, and
// end each other's waits.
// RUN: ranks=1,2 threads
// RUN: ranks=2 threads LUCID_SPIN_TIME=0 LUCID_RING_CELLS=4 LUCID_CHANNELS=2
// RUN: ranks=2 threads LUCID_TRANSPORT=net
#include "check.h"

#include <pthread.h>

enum { THREADS = 4, ROUNDS = 300, MOST = 40000 };

static MPI_Comm own[THREADS];
static int peer;

static void exchange(MPI_Comm comm, int tag, int round, int count)
{
    int *out = allocate(count * sizeof(int)), *in = allocate(count * sizeof(int));
    out[count - 1] = round * THREADS + tag;
    MPI_Request send;
    MPI_Isend(out, count, MPI_INT, peer, tag, comm, &send);
    if (round % 3) {
        MPI_Recv(in, count, MPI_INT, peer, tag, comm, MPI_STATUS_IGNORE);
    } else {
        MPI_Message message;
        MPI_Mprobe(MPI_ANY_SOURCE, tag, comm, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(in, count, MPI_INT, &message, MPI_STATUS_IGNORE);
    }
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    CHECK_EQUAL(in[count - 1], out[count - 1]);
    free(out);
    free(in);
}

static void *talk(void *argument)
{
    const int index = (int)((MPI_Comm *)argument - own);
    uint64_t seed = test_seed() + index;
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Comm comm = random_below(&seed, 2) ? own[index] : MPI_COMM_WORLD;
        exchange(comm, index, round, 1 + random_below(&seed, round % 10 ? 20 : MOST));
    }
    return NULL;
}

static void *wait_for(void *request)
{
    MPI_Wait(request, MPI_STATUS_IGNORE);
    return NULL;
}

static void end_anothers_wait(void)
{
    MPI_Request request;
    MPI_Grequest_start(NULL, NULL, NULL, NULL, &request);
    MPI_Request kept = request;
    pthread_t waiter;
    pthread_create(&waiter, NULL, wait_for, &request);
    MPI_Grequest_complete(kept);
    pthread_join(waiter, NULL);
    CHECK(request == MPI_REQUEST_NULL);
}

// The only wait is on one channel, and it ends only if another channel moves.
static void every_channel_is_polled(void)
{
    static int out[MOST], in[MOST];
    MPI_Request receive;
    out[MOST - 1] = 3;
    MPI_Irecv(in, MOST, MPI_INT, peer, 0, own[0], &receive);
    MPI_Ssend(out, MOST, MPI_INT, peer, 0, own[0]);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
    if (rank_in(own[0]) == 0)
        MPI_Irecv(in, MOST, MPI_INT, peer, 0, own[0], &receive);
    if (peer == 0) {
        MPI_Ssend(out, MOST, MPI_INT, 0, 0, own[0]);
        MPI_Send(NULL, 0, MPI_INT, 0, 0, own[1]);
    }
    if (rank_in(own[0]) == 0)
        MPI_Recv(NULL, 0, MPI_INT, peer, 0, own[1], MPI_STATUS_IGNORE);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
    CHECK_EQUAL(in[MOST - 1], 3);
}

int main(void)
{
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    CHECK_EQUAL(provided, MPI_THREAD_MULTIPLE);
    peer = size_of(MPI_COMM_WORLD) - 1 - rank_in(MPI_COMM_WORLD);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &own[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, talk, &own[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 20; i++)
        end_anothers_wait();
    every_channel_is_polled();
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&own[i]);
    MPI_Finalize();
}
