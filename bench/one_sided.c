// Rows in which rank 0 accesses an allocated window of rank 1, and flushes each access.
#include "bench.h"
#include <stdlib.h>

enum { ORIGIN = 0, TARGET = 1 };

struct access {
    MPI_Win window;
    int words;
    uint64_t *buffer; // the origin's buffer, or the target's window
};

// Runs `steps` accesses at the origin.
typedef void access_loop(const struct access *access, long steps);

// Afterwards the origin and the target must both hold the pattern of the rank `source`.
static void time_accesses(struct timer *timer, size_t bytes, access_loop *loop, int source)
{
    EXPECT(ranks == 2);
    size_t words = bytes / sizeof(uint64_t);
    uint64_t *exposed, *local = allocate(bytes);
    struct access access = {.words = (int)words};
    // Whole pages: with a window of 8 bytes, MPICH 4.0 fails the data check.
    MPI_Win_allocate((MPI_Aint)whole_pages(bytes), sizeof *exposed, MPI_INFO_NULL, MPI_COMM_WORLD,
                     &exposed, &access.window);
    access.buffer = rank == ORIGIN ? local : exposed;
    MPI_Win_lock_all(0, access.window);
    while (timer_next(timer)) {
        fill(access.buffer, words, seed_of(timer, rank));
        MPI_Win_sync(access.window);
        timer_start(timer);
        if (rank == ORIGIN)
            loop(&access, timer->steps);
        timer_stop(timer, 1);
        MPI_Win_sync(access.window);
        EXPECT(is_filled(access.buffer, words, seed_of(timer, source)));
    }
    MPI_Win_unlock_all(access.window);
    MPI_Win_free(&access.window);
    free(local);
}

static void put_loop(const struct access *access, long steps)
{
    for (long i = 0; i < steps; i++) {
        MPI_Put(access->buffer, access->words, MPI_UINT64_T, TARGET, 0, access->words, MPI_UINT64_T,
                access->window);
        MPI_Win_flush(TARGET, access->window);
    }
}

static void get_loop(const struct access *access, long steps)
{
    for (long i = 0; i < steps; i++) {
        MPI_Get(access->buffer, access->words, MPI_UINT64_T, TARGET, 0, access->words, MPI_UINT64_T,
                access->window);
        MPI_Win_flush(TARGET, access->window);
    }
}

// Counts up, and in the last step back to the start, which the first step fetched.
static void add_loop(const struct access *access, long steps)
{
    for (long i = 0; i < steps; i++) {
        uint64_t addend = i + 1 < steps ? 1 : (uint64_t)-i, before;
        MPI_Fetch_and_op(&addend, &before, MPI_UINT64_T, TARGET, 0, MPI_SUM, access->window);
        MPI_Win_flush(TARGET, access->window);
        if (i == 0)
            access->buffer[0] = before;
        EXPECT(before == access->buffer[0] + (uint64_t)i);
    }
}

void put(struct timer *timer, size_t bytes)
{
    time_accesses(timer, bytes, put_loop, ORIGIN);
}

void get(struct timer *timer, size_t bytes)
{
    time_accesses(timer, bytes, get_loop, TARGET);
}

void fetch_and_add(struct timer *timer, size_t unused)
{
    (void)unused;
    time_accesses(timer, sizeof(uint64_t), add_loop, TARGET);
}
