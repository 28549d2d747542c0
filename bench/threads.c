// The row in which each thread exchanges one word with a partner thread, on its own communicator.
#include "bench.h"
#include <pthread.h>
#include <stdlib.h>

// The barrier orders all access to `steps`, and 0 steps ends the workers.
struct team {
    pthread_barrier_t barrier;
    long steps;
};

struct worker {
    pthread_t thread;
    MPI_Comm comm;
    struct team *team;
};

// In a job of one rank, a thread is its own partner.
static void exchange(MPI_Comm comm, long steps)
{
    int twin = ranks - 1 - rank;
    for (long i = 0; i < steps; i++) {
        long out = i + rank, in = -1;
        MPI_Request request;
        MPI_Irecv(&in, 1, MPI_LONG, twin, 0, comm, &request);
        MPI_Send(&out, 1, MPI_LONG, twin, 0, comm);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        EXPECT(in == i + twin);
    }
}

static void *work(void *argument)
{
    const struct worker *worker = argument;
    for (;;) {
        pthread_barrier_wait(&worker->team->barrier);
        if (worker->team->steps == 0)
            return NULL;
        exchange(worker->comm, worker->team->steps);
        pthread_barrier_wait(&worker->team->barrier);
    }
}

void thread_exchange(struct timer *timer, size_t threads)
{
    struct team team;
    struct worker *workers = allocate(threads * sizeof *workers);
    pthread_barrier_init(&team.barrier, NULL, (unsigned)threads + 1);
    for (struct worker *worker = workers; worker < workers + threads; worker++) {
        worker->team = &team;
        MPI_Comm_dup(MPI_COMM_WORLD, &worker->comm);
        EXPECT(pthread_create(&worker->thread, NULL, work, worker) == 0);
    }
    while (timer_next(timer)) {
        team.steps = timer->steps;
        timer_start(timer);
        pthread_barrier_wait(&team.barrier);
        pthread_barrier_wait(&team.barrier);
        timer_stop(timer, (long)threads);
    }
    team.steps = 0;
    pthread_barrier_wait(&team.barrier);
    for (struct worker *worker = workers; worker < workers + threads; worker++) {
        pthread_join(worker->thread, NULL);
        MPI_Comm_free(&worker->comm);
    }
    pthread_barrier_destroy(&team.barrier);
    free(workers);
}
