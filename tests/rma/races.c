// Under ThreadSanitizer, a store that races with a remote put is reported, and stores that are
// ordered with it by each kind of synchronization are not. Other builds check only the values.
// RUN: ranks=2 threads LUCID_SINGLE_COPY=0 TSAN_OPTIONS=exitcode=0
// RUN: ranks=2 threads LUCID_TRANSPORT=net TSAN_OPTIONS=exitcode=0
#include "window.h"

#include <sched.h>
#include <stdatomic.h>

enum { TARGET, ORIGIN };
enum { TURN, DATA, WORDS };
enum ordering { BY_FENCE, BY_MESSAGE, BY_BARRIER, BY_LOCK, BY_NOTHING };

static _Atomic int reports;
static int rank;
static struct window window;
static MPI_Comm other_comm; // not the window's, so the two share no lock

#ifdef __SANITIZE_THREAD__
__attribute__((visibility("default"))) void __tsan_on_report(const void *report);
__attribute__((no_sanitize("thread"))) void __tsan_on_report(const void *report)
{
    reports++;
}
#endif

// The target's relaxed accesses order nothing for the sanitizer. It makes no MPI call while it
// waits, so the progress thread is the one that serves the origin.
static void give_turn(int to)
{
    if (rank == TARGET)
        atomic_store_explicit((_Atomic int64_t *)window.memory + TURN, to, memory_order_relaxed);
    else
        fetch_and_op(&window, TARGET, TURN, MPI_REPLACE, to);
}

static void await_turn(void)
{
    _Atomic int64_t *turn = (_Atomic int64_t *)window.memory + TURN;
    while (rank != (rank == TARGET ? atomic_load_explicit(turn, memory_order_relaxed)
                                   : fetch_and_op(&window, TARGET, TURN, MPI_NO_OP, 0)))
        sched_yield();
}

// Orders what `from` did before with what the other rank does afterwards.
static void synchronize(enum ordering ordering, int from)
{
    if (ordering == BY_FENCE) {
        MPI_Win_fence(0, window.win);
    } else if (ordering == BY_BARRIER) {
        MPI_Barrier(other_comm);
    } else if (ordering == BY_MESSAGE && rank == from) {
        MPI_Send(NULL, 0, MPI_INT, 1 - rank, 0, other_comm);
    } else if (ordering == BY_MESSAGE) {
        MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 0, other_comm, MPI_STATUS_IGNORE);
    } else if (ordering == BY_LOCK && rank == TARGET) {
        MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, window.win);
        MPI_Win_unlock(TARGET, window.win);
    }
}

static void overwrite(enum ordering ordering, int64_t value)
{
    int64_t *data = (int64_t *)window.memory + DATA;
    if (rank == TARGET) {
        *data = -1;
        synchronize(ordering, TARGET);
        give_turn(ORIGIN);
        await_turn();
        synchronize(ordering, ORIGIN);
        CHECK_EQUAL(*data, value);
        return;
    }
    synchronize(ordering, TARGET);
    MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, window.win);
    await_turn();
    MPI_Put(&value, 1, MPI_INT64_T, TARGET, DATA * sizeof value, 1, MPI_INT64_T, window.win);
    MPI_Win_flush(TARGET, window.win);
    give_turn(TARGET);
    MPI_Win_unlock(TARGET, window.win);
    synchronize(ordering, ORIGIN);
}

int main(void)
{
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0});
    rank = rank_in(MPI_COMM_WORLD);
    MPI_Comm_dup(MPI_COMM_WORLD, &other_comm);
    window = window_open(MPI_WIN_FLAVOR_CREATE, WORDS * sizeof(int64_t));
    // There are enough rounds for the barrier to move to shared memory.
    for (int round = 0; round < 50; round++)
        for (enum ordering ordering = BY_FENCE; ordering < BY_NOTHING; ordering++)
            overwrite(ordering, round * BY_NOTHING + ordering);
    CHECK_EQUAL(reports, 0);
#ifdef __SANITIZE_THREAD__
    overwrite(BY_NOTHING, 0);
    CHECK_EQUAL(reports, rank == TARGET ? 1 : 0);
#endif
    const int expected = reports;
    window_close(&window);
    MPI_Comm_free(&other_comm);
    MPI_Finalize();
    CHECK_EQUAL(reports, expected);
}
