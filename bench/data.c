// Buffers, and the patterns by which rows check the data that they move.
#include "bench.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PAGE = 4096 };

void fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: rank %d expected %s\n", file, line, rank, condition);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

size_t whole_pages(size_t bytes)
{
    return (bytes + PAGE - 1) / PAGE * PAGE;
}

void *allocate(size_t bytes)
{
    void *memory = aligned_alloc(PAGE, whole_pages(bytes));
    EXPECT(memory != NULL);
    return memset(memory, 0, bytes);
}

void fill(uint64_t *words, size_t count, uint64_t seed)
{
    for (size_t i = 0; i < count; i++)
        words[i] = seed + i;
}

bool is_filled(const uint64_t *words, size_t count, uint64_t seed)
{
    for (size_t i = 0; i < count; i++)
        if (words[i] != seed + i)
            return false;
    return true;
}

uint64_t seed_of(const struct timer *timer, int owner)
{
    return timer->batch << 44 | (uint64_t)owner << 32;
}
