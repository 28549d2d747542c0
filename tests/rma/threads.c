// Threads that share a window, and threads that each make their own.
// RUN: ranks=2 threads
// RUN: ranks=2 threads LUCID_SINGLE_COPY=0
// RUN: ranks=2 threads LUCID_TRANSPORT=net
#include "window.h"

#include <pthread.h>

enum { THREADS = 4, ROUNDS = 200, WORDS = 64, RUN_WORDS = 20000 };

static int rank, size;
static struct window window;
static MPI_Comm comms[THREADS];

static void *add_to_all(void *argument)
{
    const int thread = (int)(intptr_t)argument;
    int64_t ones[WORDS];
    for (int i = 0; i < WORDS; i++)
        ones[i] = 1;
    for (int round = 0; round < ROUNDS * size; round++) {
        const int target = round % size;
        const MPI_Aint own_word = window.starts[target] + (WORDS + rank * THREADS + thread) * 8;
        const int64_t put = round;
        int64_t got = -1;
        MPI_Accumulate(ones, WORDS, MPI_INT64_T, target, window.starts[target], WORDS, MPI_INT64_T,
                       MPI_SUM, window.win);
        MPI_Put(&put, 1, MPI_INT64_T, target, own_word, 1, MPI_INT64_T, window.win);
        fetch_and_op(&window, target, 0, MPI_SUM, 1);
        MPI_Get(&got, 1, MPI_INT64_T, target, own_word, 1, MPI_INT64_T, window.win);
        MPI_Win_flush_local_all(window.win);
        CHECK_EQUAL(got, put);
    }
    return NULL;
}

// Each thread's flush must cover its own gets, whichever replies the others have waited for.
static void *get_long_runs(void *argument)
{
    const int next = (rank + 1) % size;
    int64_t *words = allocate(RUN_WORDS * sizeof *words);
    for (int round = 0; round < 20; round++) {
        const int count = round % 2 ? RUN_WORDS : 1 + (int)(intptr_t)argument;
        MPI_Get(words, count, MPI_INT64_T, next, window.starts[next], count, MPI_INT64_T,
                window.win);
        MPI_Win_flush_local(next, window.win);
        for (int i = 0; i < count; i++) {
            CHECK_EQUAL(words[i], i + 1);
            words[i] = 0;
        }
    }
    free(words);
    return NULL;
}

static void *lock_own_target(void *argument)
{
    const int target = (int)(intptr_t)argument;
    for (int round = 0; target < size && round < ROUNDS; round++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window.win);
        fetch_and_op(&window, target, 1, MPI_REPLACE,
                     fetch_and_op(&window, target, 1, MPI_NO_OP, 0) + 1);
        MPI_Win_unlock(target, window.win);
    }
    return NULL;
}

static void *make_windows(void *argument)
{
    for (int round = 0; round < 20; round++) {
        int received = -1;
        MPI_Win win;
        MPI_Win_create(&received, sizeof received, 1, MPI_INFO_NULL, comms[(intptr_t)argument],
                       &win);
        MPI_Win_fence(0, win);
        MPI_Put(&round, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, win);
        MPI_Win_fence(0, win);
        MPI_Win_free(&win);
        CHECK_EQUAL(received, round);
    }
    return NULL;
}

static void run_threads(void *(*work)(void *))
{
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void share_gets(void)
{
    window = window_open(MPI_WIN_FLAVOR_CREATE, RUN_WORDS * sizeof(int64_t));
    for (int i = 0; i < RUN_WORDS; i++)
        ((int64_t *)window.memory)[i] = i + 1;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, window.win);
    run_threads(get_long_runs);
    MPI_Win_unlock_all(window.win);
    window_close(&window);
}

int main(void)
{
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    for (int i = 0; i < FLAVORS; i++) {
        window = window_open(flavors[i], (WORDS + size * THREADS) * sizeof(int64_t));
        MPI_Win_lock_all(0, window.win);
        run_threads(add_to_all);
        MPI_Win_unlock_all(window.win);
        MPI_Barrier(MPI_COMM_WORLD);
        run_threads(lock_own_target);
        MPI_Barrier(MPI_COMM_WORLD);
        const int added = size * THREADS * ROUNDS;
        MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window.win);
        CHECK_EQUAL(fetch_and_op(&window, rank, 0, MPI_NO_OP, 0), 2 * added);
        CHECK_EQUAL(fetch_and_op(&window, rank, 1, MPI_NO_OP, 0), added + size * ROUNDS);
        CHECK_EQUAL(fetch_and_op(&window, rank, WORDS - 1, MPI_NO_OP, 0), added);
        MPI_Win_unlock(rank, window.win);
        window_close(&window);
    }
    share_gets();
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    run_threads(make_windows);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&comms[i]);
    MPI_Finalize();
}
