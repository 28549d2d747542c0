// Threads exchange windows of small messages with partner threads for a fixed time.
// Usage: locks THREADS shared|separate SECONDS
// It prints messages a second, the share of the threads' time that they waited for locks, and the
// slowest thread's messages as a share of the mean. In a job of one rank a thread is its own
// partner.
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WINDOW = 16 };

struct worker {
    pthread_t thread;
    MPI_Comm comm;
    int tag;
    long messages;
};

static int twin;
static double seconds;
static pthread_barrier_t start;

// A message says whether its sender's time is up, so that partners stop together.
static void *work(void *argument)
{
    struct worker *worker = argument;
    long messages = 0, out = 0, in[WINDOW] = {0};
    MPI_Request requests[2 * WINDOW];
    pthread_barrier_wait(&start);
    for (const double end = MPI_Wtime() + seconds; !out && !in[0]; messages += WINDOW) {
        out = MPI_Wtime() > end;
        for (int i = 0; i < WINDOW; i++)
            MPI_Irecv(&in[i], 1, MPI_LONG, twin, worker->tag, worker->comm, &requests[i]);
        for (int i = 0; i < WINDOW; i++)
            MPI_Isend(&out, 1, MPI_LONG, twin, worker->tag, worker->comm, &requests[WINDOW + i]);
        MPI_Waitall(2 * WINDOW, requests, MPI_STATUSES_IGNORE);
    }
    worker->messages = messages;
    return NULL;
}

// Returns the seconds that they took.
static double run(struct worker *workers, int threads)
{
    pthread_barrier_init(&start, NULL, threads + 1);
    for (int i = 0; i < threads; i++)
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
            MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    MPI_Barrier(MPI_COMM_WORLD);
    const double begun = MPI_Wtime();
    pthread_barrier_wait(&start);
    for (int i = 0; i < threads; i++)
        pthread_join(workers[i].thread, NULL);
    return MPI_Wtime() - begun;
}

int main(int argc, char **argv)
{
    int provided, rank, size, index;
    const int threads = argc == 4 ? (int)strtol(argv[1], NULL, 10) : 0;
    struct worker *workers = threads > 0 ? calloc(threads, sizeof *workers) : NULL;
    if (!workers)
        return EXIT_FAILURE;
    seconds = strtod(argv[3], NULL);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    twin = size - 1 - rank;
    for (int i = 0; i < threads; i++) {
        workers[i] = (struct worker){.comm = MPI_COMM_WORLD, .tag = i};
        if (strcmp(argv[2], "separate") == 0)
            MPI_Comm_dup(MPI_COMM_WORLD, &workers[i].comm);
    }

    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
    MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided);
    MPI_T_pvar_get_index("lucid_lock_wait_time", MPI_T_PVAR_CLASS_TIMER, &index);
    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &(int){0});
    MPI_T_pvar_start(session, handle);
    const double elapsed = run(workers, threads);
    double waited, total = 0, least = 1e18;
    MPI_T_pvar_read(session, handle, &waited);
    MPI_T_finalize();

    for (int i = 0; i < threads; i++) {
        const double messages = (double)workers[i].messages;
        total += messages;
        least = messages < least ? messages : least;
    }
    if (rank == 0)
        printf("%f %f %f\n", total / elapsed, waited / (threads * elapsed),
               least * threads / total);
    free(workers);
    MPI_Finalize();
}
