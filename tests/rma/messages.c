// What is particular to access by messages: gets complete at the next flush, long runs move as
// messages of their own, and between hosts an origin connects to a target on its first access.
// RUN: ranks=4,12 threads LUCID_TRANSPORT=net LUCID_DEADLOCK=off
// RUN: ranks=4 threads LUCID_SINGLE_COPY=0 LUCID_DEADLOCK=off
// RUN: ranks=4 threads LUCID_SINGLE_COPY=0 LUCID_DEADLOCK=off LUCID_RING_CELLS=4 LUCID_UNEXPECTED_LIMIT=1
#include "expect.h"
#include "watch.h"
#include "window.h"

#define WORLD MPI_COMM_WORLD

static int rank, size;

static int64_t get_word(const struct window *window, int target)
{
    int64_t word = -1;
    MPI_Get(&word, 1, MPI_INT64_T, target, window->starts[target], 1, MPI_INT64_T, window->win);
    MPI_Win_flush_local(target, window->win);
    return word;
}

// The barrier opens the connections that collectives need, before the peers are counted.
static void touch_only_neighbour(void)
{
    const struct variable peers = watch_variable("network_peers", COUNTER, WORLD);
    struct window window = window_open(MPI_WIN_FLAVOR_ALLOCATE, sizeof(int64_t));
    MPI_Barrier(WORLD);
    const long long before = value_of(peers);
    MPI_Win_lock_all(0, window.win);
    CHECK_EQUAL(fetch_and_op(&window, (rank + 1) % size, 0, MPI_SUM, 1), 0);
    MPI_Win_flush_all(window.win);
    MPI_Win_unlock_all(window.win);
    MPI_Barrier(WORLD);
    CHECK(value_of(peers) <= before + 2);
    window_close(&window);
}

// Rank r has r + 1 units of 4 (r + 1) bytes.
static void learn_each_extent(void)
{
    int *memory;
    MPI_Win win;
    MPI_Win_allocate(4 * (rank + 1) * (rank + 1), 4 * (rank + 1), MPI_INFO_NULL, WORLD, &memory,
                     &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    const int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    MPI_Win_fence(0, win);
    CHECK_CLASS(MPI_Put(&rank, 1, MPI_INT, next, next + 1, 1, MPI_INT, win), MPI_ERR_RMA_RANGE);
    CHECK_EQUAL(MPI_Put(&rank, 1, MPI_INT, next, next, 1, MPI_INT, win), MPI_SUCCESS);
    MPI_Win_fence(0, win);
    CHECK_EQUAL(memory[rank * (rank + 1)], previous);
    MPI_Win_free(&win);
}

static void check_words(int64_t *words, int count, int64_t first)
{
    for (int i = 0; i < count; i++) {
        CHECK_EQUAL(words[i], first + i);
        words[i] = -1;
    }
}

static void move_runs(const struct window *window, int count)
{
    enum { SINGLE_WORDS = 300 };
    const int next = (rank + 1) % size;
    const MPI_Aint start = window->starts[next];
    int64_t *words = allocate(count * sizeof *words);
    for (int i = 0; i < count; i++)
        words[i] = next + i;
    MPI_Win_lock_all(0, window->win);
    MPI_Put(words, count, MPI_INT64_T, next, start, count, MPI_INT64_T, window->win);
    MPI_Win_flush(next, window->win);
    check_words(words, count, next);

    MPI_Get(words, count, MPI_INT64_T, next, start, count, MPI_INT64_T, window->win);
    MPI_Win_flush_local(next, window->win);
    check_words(words, count, next);

    MPI_Request request;
    MPI_Rget(words, count, MPI_INT64_T, next, start, count, MPI_INT64_T, window->win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check_words(words, count, next);

    // The reply to the last get implies that the long get before it is complete.
    MPI_Get(words + SINGLE_WORDS, count - SINGLE_WORDS, MPI_INT64_T, next, start + 8 * SINGLE_WORDS,
            count - SINGLE_WORDS, MPI_INT64_T, window->win);
    for (int i = 0; i < SINGLE_WORDS; i++)
        MPI_Get(&words[i], 1, MPI_INT64_T, next, start + 8 * i, 1, MPI_INT64_T, window->win);
    MPI_Win_flush_local_all(window->win);
    check_words(words, count, next);
    MPI_Win_unlock_all(window->win);
    MPI_Barrier(WORLD);
    check_words(window->memory, count, rank);
    MPI_Barrier(WORLD);
    free(words);
}

// A word is odd only inside an exclusive epoch. Readers access ranks 0 and 1 in
// opposite orders, while writers wait in line for both.
static void exclude_late_lockers(const struct window *window)
{
    const int own = rank % 2;
    for (int round = 0; round < 15; round++) {
        if (rank < 2) {
            MPI_Win_lock_all(0, window->win);
            CHECK_EQUAL(get_word(window, 1 - own) % 2, 0);
            CHECK_EQUAL(get_word(window, own) % 2, 0);
            MPI_Win_unlock_all(window->win);
        } else {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, own, 0, window->win);
            CHECK_EQUAL(fetch_and_op(window, own, 0, MPI_SUM, 1) % 2, 0);
            fetch_and_op(window, own, 0, MPI_SUM, 1);
            MPI_Win_unlock(own, window->win);
        }
    }
}

// Readers come and go, with their epochs overlapping, until the writer has had its turn.
static void let_writer_in(const struct window *window)
{
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->win);
        fetch_and_op(window, 0, 0, MPI_REPLACE, -1);
        MPI_Win_unlock(0, window->win);
    }
    for (int64_t word = 0; rank > 0 && word != -1;) {
        MPI_Win_lock_all(0, window->win);
        for (int i = 0; i < 10; i++)
            word = get_word(window, 0);
        MPI_Win_unlock_all(window->win);
    }
}

int main(void)
{
    MPI_Init(NULL, NULL);
    rank = rank_in(WORLD);
    size = size_of(WORLD);
    touch_only_neighbour();
    learn_each_extent();
    const int counts[] = {7 << 10, (7 << 10) + 1, 9000, (1 << 19) + 100};
    for (int i = 0; i < FLAVORS; i++) {
        struct window window = window_open(flavors[i], counts[3] * sizeof(int64_t));
        exclude_late_lockers(&window);
        MPI_Barrier(WORLD);
        let_writer_in(&window);
        MPI_Barrier(WORLD);
        for (size_t k = 0; k < sizeof counts / sizeof *counts; k++)
            move_runs(&window, counts[k]);
        window_close(&window);
    }
    MPI_Finalize();
}
