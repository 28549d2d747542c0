// A job that crashes as its first argument says, for test_crashes.py, which looks for the marks.
#include <mpi.h>

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int *volatile nowhere;

static inline __attribute__((always_inline)) void store(void)
{
    *nowhere = 1; // mark: store
}

static __attribute__((noinline)) void *crash(void *unused)
{
    store(); // mark: crash
    return NULL;
}

static int descend(const volatile char *above) // NOLINT(misc-no-recursion)
{
    volatile char room[1000] = {1};
    return *above ? descend(room) + room[1] : 0;
}

static void leave(int number)
{
    _exit(42);
}

int main(int argc, char **argv)
{
    const char *way = argv[1];
    if (strcmp(way, "handled") == 0)
        signal(SIGSEGV, leave);
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank != 1 && strcmp(way, "all") != 0)
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    puts("last words");
    pthread_t thread;
    if (strcmp(way, "thread") == 0 && pthread_create(&thread, NULL, crash, NULL) == 0)
        pthread_join(thread, NULL);
    if (strcmp(way, "overflow") == 0)
        return descend("x");
    if (strcmp(way, "abort") == 0)
        abort(); // mark: abort
    crash(NULL); // mark: main
    return MPI_Finalize();
}
