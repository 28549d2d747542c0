// Threads make communicators at the same time, and none gets another's messages.
// RUN: ranks=3 threads
#include "members.h"

#include <pthread.h>

enum { THREADS = 4, RANKS = 3 };

static MPI_Comm parents[THREADS];
static MPI_Group everybody;
static int keyval;

static MPI_Comm make(int thread, int way)
{
    MPI_Comm comm;
    MPI_Request request;
    if (way == 0) {
        MPI_Comm_dup(parents[thread], &comm);
    } else if (way == 1) {
        MPI_Comm_split(parents[thread], 0, 0, &comm);
    } else if (way == 2) {
        MPI_Comm_create_group(MPI_COMM_WORLD, everybody, thread, &comm);
    } else {
        MPI_Comm_idup(parents[thread], &comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return comm;
}

static void *work(void *argument)
{
    const int thread = (int)(intptr_t)argument, base = 10 * thread;
    int flag;
    MPI_Is_thread_main(&flag);
    CHECK(!flag);
    for (int round = 0; round < 100; round++) {
        MPI_Comm comm = make(thread, (round + thread) % 4);
        MPI_Comm_set_attr(comm, keyval, argument);
        MPI_Comm_set_attr(MPI_COMM_WORLD, keyval, argument);
        check_and_free(comm, base + rank_in(comm), RANKS, (int[]){base, base + 1, base + 2});
    }
    return NULL;
}

int main(void)
{
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    CHECK_EQUAL(level, MPI_THREAD_MULTIPLE);
    MPI_Comm_group(MPI_COMM_WORLD, &everybody);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keyval, NULL);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &parents[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, (void *)(intptr_t)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    MPI_Finalize();
}
