// Passive-target access under contention, and while the target stays outside MPI.
// RUN: ranks=2,4,10
// RUN: ranks=3 threads DENY_SINGLE_COPY=1
// RUN: ranks=3 LUCID_SPIN_TIME=0
// RUN: ranks=3 threads LUCID_TRANSPORT=net
// RUN: ranks=3 TEST_ALLOC_MEM=1
#include "deny.h"
#include "window.h"

#include <sched.h>
#include <stdatomic.h>

enum { WORDS = 512 };

static int rank, size;

// Single elements and whole arrays are added to the same words. None may be lost, and no value may
// be fetched twice.
static void mix_sizes(const struct window *window)
{
    const bool is_mapped = window->flavor == MPI_WIN_FLAVOR_ALLOCATE;
    const int rounds = (is_mapped ? 40000 : 1000) / size;
    int64_t ones[WORDS], old[WORDS], fetched = 0, arrays = 0;
    for (int i = 0; i < WORDS; i++)
        ones[i] = 1;
    MPI_Win_lock_all(0, window->win);
    for (int round = 0; round < rounds; round++) {
        if ((round + rank) % 4) {
            fetched += fetch_and_op(window, 0, WORDS / 2, MPI_SUM, 1);
            continue;
        }
        MPI_Get_accumulate(ones, WORDS, MPI_INT64_T, old, WORDS, MPI_INT64_T, 0, window->starts[0],
                           WORDS, MPI_INT64_T, MPI_SUM, window->win);
        MPI_Win_flush_local(0, window->win);
        fetched += old[WORDS / 2];
        arrays++;
    }
    MPI_Win_flush_all(window->win);
    MPI_Allreduce(MPI_IN_PLACE, &fetched, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &arrays, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    const int64_t total = (int64_t)rounds * size;
    CHECK_EQUAL(fetched, total * (total - 1) / 2);
    CHECK_EQUAL(fetch_and_op(window, 0, WORDS / 2, MPI_NO_OP, 0), total);
    CHECK_EQUAL(fetch_and_op(window, 0, WORDS - 1, MPI_NO_OP, 0), arrays);
    MPI_Win_unlock_all(window->win);
}

static int64_t get_word(const struct window *window, int index)
{
    int64_t word;
    MPI_Get(&word, 1, MPI_INT64_T, 0, window->starts[0] + index * 8, 1, MPI_INT64_T, window->win);
    MPI_Win_flush(0, window->win);
    return word;
}

// Writers keep two words equal only at the ends of their epochs.
static void exclude(const struct window *window)
{
    enum { ROUNDS = 100 };
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->win);
        const int64_t next = get_word(window, 0) + 1;
        for (int i = 0; i < 2; i++) {
            MPI_Put(&next, 1, MPI_INT64_T, 0, window->starts[0] + i * 8, 1, MPI_INT64_T,
                    window->win);
            MPI_Win_flush(0, window->win);
            sched_yield();
        }
        MPI_Win_unlock(0, window->win);
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window->win);
        CHECK_EQUAL(get_word(window, 0), get_word(window, 1));
        MPI_Win_unlock(0, window->win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window->win);
    CHECK_EQUAL(get_word(window, 0), ROUNDS * size);
    // All hold it at once.
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_unlock(0, window->win);
}

// Readers go on until the writer has had its turn. Each keeps the lock until another has taken it
// too, or for long, so that it is never free unless the writer holds new readers back.
static void do_not_starve(const struct window *window)
{
    enum { WRITTEN, ENTRIES, PATIENCE = 200 };
    if (rank == 0) {
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->win);
        fetch_and_op(window, 0, WRITTEN, MPI_REPLACE, 1);
        MPI_Win_unlock(0, window->win);
        return;
    }
    for (bool first = true, written = false; !written; first = false) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window->win);
        if (first)
            MPI_Barrier(MPI_COMM_WORLD);
        const int64_t entries = fetch_and_op(window, 0, ENTRIES, MPI_SUM, 1) + 1;
        for (int i = 0; i < PATIENCE && fetch_and_op(window, 0, ENTRIES, MPI_NO_OP, 0) == entries;
             i++)
            sched_yield();
        written = fetch_and_op(window, 0, WRITTEN, MPI_NO_OP, 0);
        MPI_Win_unlock(0, window->win);
    }
}

// Rank 0 makes no MPI call until the others have read, changed and written its memory.
static void progress_without_target(const struct window *window)
{
    if (rank == 0) {
        _Atomic int64_t *words = window->memory;
        while (atomic_load(&words[0]) != size - 1)
            sched_yield();
        CHECK_EQUAL(atomic_load(&words[1]), size - 1);
        return;
    }
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->win);
    const int64_t next = get_word(window, 1) + 1;
    MPI_Put(&next, 1, MPI_INT64_T, 0, window->starts[0] + 8, 1, MPI_INT64_T, window->win);
    MPI_Win_flush(0, window->win);
    CHECK_EQUAL(fetch_and_op(window, 0, 0, MPI_SUM, 1), next - 1);
    MPI_Win_unlock(0, window->win);
}

// Rank 1 polls a word that rank 0 sets only once its synchronous send has been received.
static void progress_while_polling(const struct window *window)
{
    MPI_Win_lock_all(0, window->win);
    if (rank == 0) {
        MPI_Ssend(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
        fetch_and_op(window, 1, 0, MPI_REPLACE, 1);
    } else if (rank == 1) {
        MPI_Request receive;
        MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, &receive);
        while (!fetch_and_op(window, 1, 0, MPI_NO_OP, 0))
            continue;
        MPI_Wait(&receive, MPI_STATUS_IGNORE);
    }
    MPI_Win_unlock_all(window->win);
}

// Each rank puts its own flag and then gets the other's. With flushes between, one must see the
// other. Where a second thread of the target applies the access, only atomic ones may conflict.
static void order_put_before_get(const struct window *window)
{
    enum { ROUNDS = WORDS / 2 };
    const int64_t one = 1;
    int64_t seen[ROUNDS] = {0};
    MPI_Win_lock_all(0, window->win);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank > 1)
            continue;
        if (getenv("DENY_SINGLE_COPY") || getenv("LUCID_TRANSPORT")) {
            fetch_and_op(window, 0, rank * ROUNDS + round, MPI_REPLACE, 1);
            seen[round] = fetch_and_op(window, 0, !rank * ROUNDS + round, MPI_NO_OP, 0);
            continue;
        }
        MPI_Put(&one, 1, MPI_INT64_T, 0, window->starts[0] + (rank * ROUNDS + round) * 8, 1,
                MPI_INT64_T, window->win);
        MPI_Win_flush(0, window->win);
        seen[round] = get_word(window, !rank * ROUNDS + round);
    }
    MPI_Win_unlock_all(window->win);
    MPI_Allreduce(MPI_IN_PLACE, seen, ROUNDS, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD);
    for (int round = 0; round < ROUNDS; round++)
        CHECK_EQUAL(seen[round], 1);
}

int main(void)
{
    if (getenv("DENY_SINGLE_COPY"))
        deny_single_copy();
    void (*const tests[])(const struct window *) = {mix_sizes,
                                                    exclude,
                                                    do_not_starve,
                                                    progress_without_target,
                                                    progress_while_polling,
                                                    order_put_before_get};
    MPI_Init(NULL, NULL);
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    for (size_t test = 0; test < sizeof tests / sizeof *tests; test++) {
        for (int i = 0; i < FLAVORS; i++) {
            struct window window = window_open(flavors[i], WORDS * sizeof(int64_t));
            tests[test](&window);
            window_close(&window);
        }
    }
    MPI_Finalize();
}
