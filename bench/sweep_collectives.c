// The collectives of a sweep. The variants -nonblocking and -persistent give the other two forms.
#include "sweep.h"
#include <string.h>

static enum { BLOCKING, NONBLOCKING, MAKING_PERSISTENT, PERSISTENT } form;
static MPI_Request requests[MOST_RANKS]; // one for each root
static int counts[MOST_RANKS], starts[MOST_RANKS], byte_starts[MOST_RANKS];
static MPI_Datatype types[MOST_RANKS];
static MPI_Comm ring;

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define HAS_PERSISTENT true
#define MAKE_PERSISTENT(function, ...) function(__VA_ARGS__, MPI_INFO_NULL, &requests[root])
#else
#define HAS_PERSISTENT false
#define MAKE_PERSISTENT(function, ...) (void)0
#endif

// Defines the step run_name, which calls MPI_Name in the current form.
#define COLLECTIVE(name, Name, ...)                          \
    static void run_##name(const struct point *p, int root)  \
    {                                                        \
        if (form == BLOCKING)                                \
            MPI_##Name(__VA_ARGS__);                         \
        else if (form == NONBLOCKING)                        \
            MPI_I##name(__VA_ARGS__, &requests[root]);       \
        else if (form == PERSISTENT)                         \
            MPI_Start(&requests[root]);                      \
        else                                                 \
            MAKE_PERSISTENT(MPI_##Name##_init, __VA_ARGS__); \
        if (form == NONBLOCKING || form == PERSISTENT)       \
            MPI_Wait(&requests[root], MPI_STATUS_IGNORE);    \
    }

#define OUT p->out, p->count, WORD
#define IN p->in, p->count, WORD
#define OPERANDS p->out, p->in, p->count, WORD, MPI_SUM

COLLECTIVE(barrier, Barrier, WORLD)
COLLECTIVE(bcast, Bcast, rank == root ? p->out : p->in, p->count, WORD, root, WORLD)
COLLECTIVE(gather, Gather, OUT, IN, root, WORLD)
COLLECTIVE(gatherv, Gatherv, OUT, p->in, counts, starts, WORD, root, WORLD)
COLLECTIVE(scatter, Scatter, OUT, IN, root, WORLD)
COLLECTIVE(scatterv, Scatterv, p->out, counts, starts, WORD, IN, root, WORLD)
COLLECTIVE(allgather, Allgather, OUT, IN, WORLD)
COLLECTIVE(allgatherv, Allgatherv, OUT, p->in, counts, starts, WORD, WORLD)
COLLECTIVE(alltoall, Alltoall, OUT, IN, WORLD)
COLLECTIVE(alltoallv, Alltoallv, p->out, counts, starts, WORD, p->in, counts, starts, WORD, WORLD)
COLLECTIVE(alltoallw, Alltoallw, p->out, counts, byte_starts, types, p->in, counts, byte_starts,
           types, WORLD)
COLLECTIVE(reduce, Reduce, OPERANDS, root, WORLD)
COLLECTIVE(allreduce, Allreduce, OPERANDS, WORLD)
COLLECTIVE(reduce_scatter, Reduce_scatter, p->out, p->in, counts, WORD, MPI_SUM, WORLD)
COLLECTIVE(reduce_scatter_block, Reduce_scatter_block, OPERANDS, WORLD)
COLLECTIVE(scan, Scan, OPERANDS, WORLD)
COLLECTIVE(exscan, Exscan, OPERANDS, WORLD)
COLLECTIVE(neighbor_allgather, Neighbor_allgather, OUT, IN, ring)
COLLECTIVE(neighbor_alltoall, Neighbor_alltoall, OUT, IN, ring)

static bool begin(struct point *p)
{
    const bool is_persistent = strcmp(p->variant, "-persistent") == 0;
    if (is_persistent && !HAS_PERSISTENT)
        return false;
    for (int i = 0; i < ranks; i++) {
        counts[i] = p->count;
        starts[i] = i * p->count;
        byte_starts[i] = (int)bytes_of(p, i);
        types[i] = WORD;
    }
    if (!ring)
        MPI_Dist_graph_create_adjacent(WORLD, 1, &(int){previous_rank()}, &(int){1}, 1,
                                       &(int){next_rank()}, &(int){1}, MPI_INFO_NULL, 0, &ring);
    form = MAKING_PERSISTENT;
    for (int root = 0; is_persistent && root < ranks; root++)
        p->pattern->step(p, root);
    form = is_persistent ? PERSISTENT : *p->variant ? NONBLOCKING : BLOCKING;
    return true;
}

static void end(struct point *p)
{
    for (int root = 0; form == PERSISTENT && root < ranks; root++)
        MPI_Request_free(&requests[root]);
}

static uint64_t own_block(const struct point *p, size_t i)
{
    return p->seed + (uint64_t)rank * (SEED_STEP + (size_t)p->count) + i;
}

static uint64_t all_blocks(const struct point *p, size_t i)
{
    return p->seed + i / (size_t)p->count * SEED_STEP + i % (size_t)p->count;
}

static uint64_t all_own_blocks(const struct point *p, size_t i)
{
    return all_blocks(p, i) + (size_t)rank * (size_t)p->count;
}

static uint64_t sum_over(uint64_t first_ranks, const struct point *p, size_t i)
{
    return first_ranks * (p->seed + i) + first_ranks * (first_ranks - 1) / 2 * SEED_STEP;
}

static uint64_t sum_of_all(const struct point *p, size_t i)
{
    return sum_over((uint64_t)ranks, p, i);
}

static uint64_t sum_of_lower(const struct point *p, size_t i)
{
    return sum_over((uint64_t)rank, p, i);
}

static uint64_t sum_of_own_blocks(const struct point *p, size_t i)
{
    return sum_of_all(p, (size_t)rank * (size_t)p->count + i);
}

#define PATTERN(name, flow, out, in, expected)                 \
    {                                                          \
#name, flow, out, in, run_##name, expected, begin, end \
    }

const struct pattern collective_patterns[] = {
    PATTERN(barrier, AMONG_ALL, 0, 0, NULL),
    PATTERN(bcast, ROOT_TO_OTHERS, 1, 1, from_previous),
    PATTERN(gather, TO_ROOT, 1, EACH_RANK, all_blocks),
    PATTERN(gatherv, TO_ROOT, 1, EACH_RANK, all_blocks),
    PATTERN(scatter, FROM_ROOT, EACH_RANK, 1, own_block),
    PATTERN(scatterv, FROM_ROOT, EACH_RANK, 1, own_block),
    PATTERN(allgather, AMONG_ALL, 1, EACH_RANK, all_blocks),
    PATTERN(allgatherv, AMONG_ALL, 1, EACH_RANK, all_blocks),
    PATTERN(alltoall, AMONG_ALL, EACH_RANK, EACH_RANK, all_own_blocks),
    PATTERN(alltoallv, AMONG_ALL, EACH_RANK, EACH_RANK, all_own_blocks),
    PATTERN(alltoallw, AMONG_ALL, EACH_RANK, EACH_RANK, all_own_blocks),
    PATTERN(reduce, TO_ROOT, 1, 1, sum_of_all),
    PATTERN(allreduce, AMONG_ALL, 1, 1, sum_of_all),
    PATTERN(reduce_scatter, AMONG_ALL, EACH_RANK, 1, sum_of_own_blocks),
    PATTERN(reduce_scatter_block, AMONG_ALL, EACH_RANK, 1, sum_of_own_blocks),
    PATTERN(scan, AMONG_ALL, 1, 1, sum_of_all),
    PATTERN(exscan, TO_HIGHER_RANKS, 1, 1, sum_of_lower),
    PATTERN(neighbor_allgather, AMONG_ALL, 1, 1, from_previous),
    PATTERN(neighbor_alltoall, AMONG_ALL, 1, 1, from_previous),
    {0},
};
