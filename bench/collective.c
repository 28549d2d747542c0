// Rows of collective operations on MPI_COMM_WORLD.
#include "bench.h"
#include <stdlib.h>

void barrier(struct timer *timer, size_t unused)
{
    (void)unused;
    while (timer_next(timer)) {
        timer_start(timer);
        for (long i = 0; i < timer->steps; i++)
            MPI_Barrier(MPI_COMM_WORLD);
        timer_stop(timer, 1);
    }
}

// The sum over all ranks of `value + rank`.
static double sum_of(double value)
{
    return ranks * (value + (ranks - 1) / 2.0);
}

void allreduce(struct timer *timer, size_t bytes)
{
    size_t count = bytes / sizeof(double);
    double *mine = allocate(bytes), *sums = allocate(bytes);
    while (timer_next(timer)) {
        for (size_t i = 0; i < count; i++)
            mine[i] = (double)(timer->batch + i) + rank;
        timer_start(timer);
        for (long i = 0; i < timer->steps; i++) {
            mine[0] = (double)(i + rank);
            MPI_Allreduce(mine, sums, (int)count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
            EXPECT(sums[0] == sum_of((double)i));
        }
        timer_stop(timer, 1);
        for (size_t i = 1; i < count; i++)
            EXPECT(sums[i] == sum_of((double)(timer->batch + i)));
    }
    free(mine);
    free(sums);
}

// The ranks take turns as the root, and each root increments the first word.
void broadcast(struct timer *timer, size_t bytes)
{
    size_t count = bytes / sizeof(uint64_t);
    uint64_t *buffer = allocate(bytes);
    while (timer_next(timer)) {
        fill(buffer, count, seed_of(timer, rank));
        timer_start(timer);
        for (long i = 0; i < timer->steps; i++) {
            int root = (int)(i % ranks);
            buffer[0] += rank == root;
            MPI_Bcast(buffer, (int)bytes, MPI_BYTE, root, MPI_COMM_WORLD);
        }
        timer_stop(timer, 1);
        buffer[0] -= (uint64_t)timer->steps;
        EXPECT(is_filled(buffer, count, seed_of(timer, 0)));
    }
    free(buffer);
}

// The first word of each block counts the steps.
void alltoall(struct timer *timer, size_t bytes)
{
    size_t count = bytes / sizeof(uint64_t), total = count * (size_t)ranks;
    uint64_t *out = allocate(bytes * (size_t)ranks), *in = allocate(bytes * (size_t)ranks);
    while (timer_next(timer)) {
        fill(out, total, seed_of(timer, rank));
        timer_start(timer);
        for (long i = 0; i < timer->steps; i++) {
            for (size_t first = 0; first < total; first += count)
                out[first]++;
            MPI_Alltoall(out, (int)bytes, MPI_BYTE, in, (int)bytes, MPI_BYTE, MPI_COMM_WORLD);
        }
        timer_stop(timer, 1);
        for (int source = 0; source < ranks; source++) {
            uint64_t *block = in + (size_t)source * count;
            block[0] -= (uint64_t)timer->steps;
            EXPECT(is_filled(block, count, seed_of(timer, source) + (size_t)rank * count));
        }
    }
    free(out);
    free(in);
}
