// The operations that are measured over a range of sizes. A size is that of one block. The send and
// receive buffers are separate, and the ranks take turns as the root.
#include "bench.h"
#include <stdlib.h>
#include <string.h>

#define WORD MPI_UINT64_T
#define WORLD MPI_COMM_WORLD

enum { WINDOW = 8, EACH_RANK = 0 };
enum { COLD_WORDS = (68 << 20) / sizeof(uint64_t), PAGE_WORDS = 512 };

// `out` holds a pattern. The operation says what `in` must hold afterwards.
struct buffers {
    uint64_t *out, *in;
    int count;
    uint64_t seed, seed_step; // of rank 0's pattern, and from one rank's to the next
};

struct operation {
    const char *name;
    int blocks_out, blocks_in;
    void (*run)(const struct buffers *buffers, int root);
    uint64_t (*expected)(const struct buffers *buffers, size_t i);
    int per_step; // operations in one step
};

// The data that the last rank must end up with. It is the last root, except in a broadcast.

static uint64_t from_previous(const struct buffers *buffers, size_t i)
{
    return buffers->seed + (uint64_t)(rank - 1) * buffers->seed_step + i;
}

static uint64_t own_block(const struct buffers *buffers, size_t i)
{
    return buffers->seed + (uint64_t)rank * (buffers->seed_step + (size_t)buffers->count) + i;
}

static uint64_t all_blocks(const struct buffers *buffers, size_t i)
{
    const size_t count = (size_t)buffers->count;
    return buffers->seed + i / count * buffers->seed_step + i % count;
}

static uint64_t all_own_blocks(const struct buffers *buffers, size_t i)
{
    return all_blocks(buffers, i) + (size_t)rank * (size_t)buffers->count;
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

static int before(int other)
{
    return (other + ranks - 1) % ranks;
}

// A ping-pong between two ranks.
static void run_send(const struct buffers *b, int root)
{
    if (rank == 0)
        MPI_Send(b->out, b->count, WORD, 1, 0, WORLD);
    MPI_Recv(b->in, b->count, WORD, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1)
        MPI_Send(b->out, b->count, WORD, 0, 0, WORLD);
}

// Streams WINDOW messages one way, and then waits for an empty reply.
static void run_stream(const struct buffers *b, int root)
{
    MPI_Request requests[WINDOW];
    for (size_t i = 0; i < WINDOW; i++) {
        if (rank == 0)
            MPI_Isend(b->out + i * (size_t)b->count, b->count, WORD, 1, 0, WORLD, &requests[i]);
        else
            MPI_Irecv(b->in + i * (size_t)b->count, b->count, WORD, 0, 0, WORLD, &requests[i]);
    }
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    await_receiver();
}

// Each rank sends to the next in a ring.
static void run_sendrecv(const struct buffers *b, int root)
{
    MPI_Sendrecv(b->out, b->count, WORD, (rank + 1) % ranks, 0, b->in, b->count, WORD, before(rank),
                 0, WORLD, MPI_STATUS_IGNORE);
}

static void run_bcast(const struct buffers *b, int root)
{
    MPI_Bcast(rank == before(root) ? b->out : b->in, b->count, WORD, before(root), WORLD);
}

static void run_gather(const struct buffers *b, int root)
{
    MPI_Gather(b->out, b->count, WORD, b->in, b->count, WORD, root, WORLD);
}

static void run_scatter(const struct buffers *b, int root)
{
    MPI_Scatter(b->out, b->count, WORD, b->in, b->count, WORD, root, WORLD);
}

static void run_allgather(const struct buffers *b, int root)
{
    MPI_Allgather(b->out, b->count, WORD, b->in, b->count, WORD, WORLD);
}

static void run_alltoall(const struct buffers *b, int root)
{
    MPI_Alltoall(b->out, b->count, WORD, b->in, b->count, WORD, WORLD);
}

static void run_reduce(const struct buffers *b, int root)
{
    MPI_Reduce(b->out, b->in, b->count, WORD, MPI_SUM, root, WORLD);
}

static void run_allreduce(const struct buffers *b, int root)
{
    MPI_Allreduce(b->out, b->in, b->count, WORD, MPI_SUM, WORLD);
}

static void run_reduce_scatter(const struct buffers *b, int root)
{
    MPI_Reduce_scatter_block(b->out, b->in, b->count, WORD, MPI_SUM, WORLD);
}

static void run_scan(const struct buffers *b, int root)
{
    MPI_Scan(b->out, b->in, b->count, WORD, MPI_SUM, WORLD);
}

const struct operation *sweep_operation(const char *name)
{
    static const struct operation operations[] = {
        {"send", 1, 1, run_send, from_previous, 2},
        {"stream", WINDOW, WINDOW, run_stream, from_previous, WINDOW},
        {"sendrecv", 1, 1, run_sendrecv, from_previous, 1},
        {"bcast", 1, 1, run_bcast, from_previous, 1},
        {"gather", 1, EACH_RANK, run_gather, all_blocks, 1},
        {"scatter", EACH_RANK, 1, run_scatter, own_block, 1},
        {"allgather", 1, EACH_RANK, run_allgather, all_blocks, 1},
        {"alltoall", EACH_RANK, EACH_RANK, run_alltoall, all_own_blocks, 1},
        {"reduce", 1, 1, run_reduce, sum_of_blocks, 1},
        {"allreduce", 1, 1, run_allreduce, sum_of_blocks, 1},
        {"reduce_scatter", EACH_RANK, 1, run_reduce_scatter, sum_of_own_blocks, 1},
        {"scan", 1, 1, run_scan, sum_of_blocks, 1},
    };
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++)
        if (strcmp(operations[i].name, name) == 0)
            return &operations[i];
    return NULL;
}

// All rows share these, since fresh pages would cost more than most rows take.
static struct {
    uint64_t *out, *in;
    size_t words, next;
    uint64_t seed, seed_step;
} pool;

static void reserve(size_t words)
{
    if (words <= pool.words)
        return;
    free(pool.out);
    free(pool.in);
    pool.out = allocate(words * sizeof(uint64_t));
    pool.in = allocate(words * sizeof(uint64_t));
    pool.words = words;
    pool.seed = 1;
    pool.seed_step = UINT64_C(1) << 32;
    fill(pool.out, words, pool.seed + (uint64_t)rank * pool.seed_step);
}

// Cold buffers go through a pool that is larger than the caches, each on pages of its own, in an
// order that no prefetcher can guess.
static struct buffers next_buffers(size_t count, size_t words, bool cold)
{
    const size_t stride = (words / PAGE_WORDS + 1) * PAGE_WORDS + 8;
    const size_t places = (pool.words - words) / stride + 1;
    pool.next = pool.next * 69069 + 1; // its low bits go through all their values
    const size_t start =
        cold ? (pool.next & (SIZE_MAX >> __builtin_clzl(places) >> 1)) * stride : 0;
    return (struct buffers){pool.out + start, pool.in + start, (int)count, pool.seed + start,
                            pool.seed_step};
}

void sweep(struct timer *timer, const struct operation *operation, size_t bytes, bool cold)
{
    const size_t count = bytes / sizeof(uint64_t);
    const size_t sent = count * (size_t)(operation->blocks_out ? operation->blocks_out : ranks);
    const size_t received = count * (size_t)(operation->blocks_in ? operation->blocks_in : ranks);
    const size_t words = sent > received ? sent : received;
    reserve(cold && words < COLD_WORDS ? COLD_WORDS : words + !words);
    struct buffers buffers = next_buffers(count, words, cold);
    while (timer_next(timer)) {
        timer_start(timer);
        for (long i = timer->steps - 1; i >= 0; i--) {
            if (cold)
                buffers = next_buffers(count, words, true);
            operation->run(&buffers, ranks - 1 - (int)(i % ranks));
        }
        timer_stop(timer, operation->per_step);
    }
    memset(buffers.in, 0, received * sizeof(uint64_t)); // or an earlier result would pass
    operation->run(&buffers, ranks - 1);
    for (size_t i = 0; rank == ranks - 1 && i < received; i++)
        EXPECT(buffers.in[i] == operation->expected(&buffers, i));
}
