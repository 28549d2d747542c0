// Rows of the collectives that only the sweeps use. Sizes are those of one rank's block, and the
// root, where there is one, takes turns.
#include "bench.h"
#include <stdlib.h>

#define WORD MPI_UINT64_T

// `out` holds a pattern in each block. The operation says what `in` must hold afterwards.
struct buffers {
    uint64_t *out, *in;
    int count;
    uint64_t seed, seed_step; // of rank 0's pattern, and from one rank's to the next
};

struct operation {
    bool sends_to_each, receives_from_each;
    void (*run)(const struct buffers *buffers, int root);
    uint64_t (*expected)(const struct buffers *buffers, size_t i);
};

static void time_operation(struct timer *timer, size_t bytes, struct operation operation)
{
    const size_t count = bytes / sizeof(uint64_t);
    const size_t sent = count * (operation.sends_to_each ? (size_t)ranks : 1);
    const size_t received = count * (operation.receives_from_each ? (size_t)ranks : 1);
    struct buffers buffers = {.out = allocate(sent * sizeof(uint64_t)),
                              .in = allocate(received * sizeof(uint64_t)),
                              .count = (int)count};
    while (timer_next(timer)) {
        buffers.seed = seed_of(timer, 0);
        buffers.seed_step = seed_of(timer, 1) - buffers.seed;
        fill(buffers.out, sent, seed_of(timer, rank));
        timer_start(timer);
        for (long i = timer->steps - 1; i >= 0; i--)
            operation.run(&buffers, ranks - 1 - (int)(i % ranks));
        timer_stop(timer, 1);
        for (size_t i = 0; rank == ranks - 1 && i < received; i++)
            EXPECT(buffers.in[i] == operation.expected(&buffers, i));
    }
    free(buffers.out);
    free(buffers.in);
}

// What the last rank, which is the last root, ends up with.

static uint64_t own_block(const struct buffers *buffers, size_t i)
{
    return buffers->seed + (uint64_t)rank * (buffers->seed_step + (size_t)buffers->count) + i;
}

static uint64_t all_blocks(const struct buffers *buffers, size_t i)
{
    const size_t count = (size_t)buffers->count;
    return buffers->seed + i / count * buffers->seed_step + i % count;
}

static uint64_t sum_of_blocks(const struct buffers *buffers, size_t i)
{
    const uint64_t size = (uint64_t)ranks;
    return size * (buffers->seed + i) + size * (size - 1) / 2 * buffers->seed_step;
}

static uint64_t sum_of_own_blocks(const struct buffers *buffers, size_t i)
{
    return sum_of_blocks(buffers, (size_t)rank * (size_t)buffers->count + i);
}

static void run_gather(const struct buffers *b, int root)
{
    MPI_Gather(b->out, b->count, WORD, b->in, b->count, WORD, root, MPI_COMM_WORLD);
}

static void run_scatter(const struct buffers *b, int root)
{
    MPI_Scatter(b->out, b->count, WORD, b->in, b->count, WORD, root, MPI_COMM_WORLD);
}

static void run_allgather(const struct buffers *b, int root)
{
    MPI_Allgather(b->out, b->count, WORD, b->in, b->count, WORD, MPI_COMM_WORLD);
}

static void run_reduce(const struct buffers *b, int root)
{
    MPI_Reduce(b->out, b->in, b->count, WORD, MPI_SUM, root, MPI_COMM_WORLD);
}

static void run_reduce_scatter(const struct buffers *b, int root)
{
    MPI_Reduce_scatter_block(b->out, b->in, b->count, WORD, MPI_SUM, MPI_COMM_WORLD);
}

static void run_scan(const struct buffers *b, int root)
{
    MPI_Scan(b->out, b->in, b->count, WORD, MPI_SUM, MPI_COMM_WORLD);
}

void gather(struct timer *timer, size_t bytes)
{
    time_operation(timer, bytes, (struct operation){false, true, run_gather, all_blocks});
}

void scatter(struct timer *timer, size_t bytes)
{
    time_operation(timer, bytes, (struct operation){true, false, run_scatter, own_block});
}

void allgather(struct timer *timer, size_t bytes)
{
    time_operation(timer, bytes, (struct operation){false, true, run_allgather, all_blocks});
}

void reduce(struct timer *timer, size_t bytes)
{
    time_operation(timer, bytes, (struct operation){false, false, run_reduce, sum_of_blocks});
}

void reduce_scatter(struct timer *timer, size_t bytes)
{
    time_operation(timer, bytes,
                   (struct operation){true, false, run_reduce_scatter, sum_of_own_blocks});
}

void scan(struct timer *timer, size_t bytes)
{
    time_operation(timer, bytes, (struct operation){false, false, run_scan, sum_of_blocks});
}
