// Times the passing of one cache line between the two ranks of a job, without MPI. That time
// changes as a virtual machine's cores move, so it is recorded with each batch.
#include "bench.h"
#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096, ROUND_TRIPS = 100, TRIES = 3, SPINS_BEFORE_YIELDING = 1 << 14 };

// Each release store pairs with the other rank's acquire load.
static atomic_long *ball;

void placement_start(void)
{
    int fd = rank == 0 ? memfd_create("placement", 0) : -1;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), fd);
    EXPECT(rank != 0 || ftruncate(fd, PAGE) == 0);
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, MPI_COMM_WORLD);
    ball = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, rank ? open(path, O_RDWR) : fd, 0);
    EXPECT(ball != MAP_FAILED);
}

static double play(void)
{
    static long hits;
    const double start = MPI_Wtime();
    for (int trip = 0; trip < ROUND_TRIPS; trip++, hits += 2) {
        for (int spins = 0; atomic_load_explicit(ball, memory_order_acquire) != hits + rank;)
            if (++spins % SPINS_BEFORE_YIELDING == 0)
                sched_yield();
        atomic_store_explicit(ball, hits + rank + 1, memory_order_release);
    }
    return (MPI_Wtime() - start) / (2 * ROUND_TRIPS);
}

double placement_measure(void)
{
    double least = 0;
    for (int i = 0; ball && i < TRIES; i++) {
        const double seconds = play();
        least = i == 0 || seconds < least ? seconds : least;
    }
    return least;
}
