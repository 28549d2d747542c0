// MPI_Win_lock_all beside ranks that hold several exclusive locks: they exclude each other, and
// neither deadlocks, in whatever order the targets are locked and accessed.
// RUN: ranks=7 threads LUCID_TRANSPORT=net
// RUN: ranks=4,7
#include "window.h"

#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank, size;
static struct window window;

static void pass_word(int from, int to)
{
    if (rank == from)
        MPI_Send(NULL, 0, MPI_INT, to, 0, WORLD);
    if (rank == to)
        MPI_Recv(NULL, 0, MPI_INT, from, 0, WORLD, MPI_STATUS_IGNORE);
}

// Only makes the bad order likely; the test passes in any.
static void let_others_ask(void)
{
    usleep(30000);
}

// The words of all ranks sum to zero, except inside a writer's epoch.
static void check_sum(int first)
{
    int64_t sum = 0;
    MPI_Win_lock_all(0, window.win);
    for (int i = 0; i < size; i++)
        sum += fetch_and_op(&window, (first + i) % size, 0, MPI_NO_OP, 0);
    MPI_Win_unlock_all(window.win);
    CHECK_EQUAL(sum, 0);
}

// The reader starts while the writer holds one lock, and has itself the target of the next.
static void lock_readers_own_rank(int writer, int reader, int first)
{
    if (rank == writer) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, first, 0, window.win);
        fetch_and_op(&window, first, 0, MPI_SUM, 1);
    }
    pass_word(writer, reader);
    if (rank == reader)
        check_sum(reader);
    if (rank == writer) {
        let_others_ask();
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, reader, 0, window.win);
        fetch_and_op(&window, reader, 0, MPI_SUM, -1);
        MPI_Win_unlock(first, window.win);
        MPI_Win_unlock(reader, window.win);
    }
    MPI_Barrier(WORLD);
}

// The holder of one lock waits for a rank that needs another, and asks for it after the reader.
static void wait_for_second_writer(int holder, int second, int reader)
{
    if (rank == holder)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, holder, 0, window.win);
    pass_word(holder, reader);
    if (rank == reader)
        check_sum(reader);
    if (rank == holder)
        let_others_ask();
    pass_word(holder, second);
    if (rank == second) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, reader, 0, window.win);
        MPI_Win_unlock(reader, window.win);
    }
    pass_word(second, holder);
    if (rank == holder)
        MPI_Win_unlock(holder, window.win);
    MPI_Barrier(WORLD);
}

static void mix_at_random(void)
{
    uint64_t dice = test_seed() + rank;
    for (int round = 0; round < 30; round++) {
        const int low = random_below(&dice, size - 1);
        const int high = low + 1 + random_below(&dice, size - 1 - low);
        if (random_below(&dice, 2)) {
            check_sum(high);
            continue;
        }
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, high, 0, window.win);
        fetch_and_op(&window, high, 0, MPI_SUM, round);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, low, 0, window.win);
        fetch_and_op(&window, low, 0, MPI_SUM, -round);
        MPI_Win_unlock(high, window.win);
        MPI_Win_unlock(low, window.win);
    }
}

int main(void)
{
    MPI_Init(NULL, NULL);
    rank = rank_in(WORLD);
    size = size_of(WORLD);
    window = window_open(MPI_WIN_FLAVOR_ALLOCATE, sizeof(int64_t));
    lock_readers_own_rank(0, 2, 1);
    lock_readers_own_rank(3, 0, 2);
    wait_for_second_writer(size - 1, 1, 0);
    wait_for_second_writer(0, 3, 2);
    mix_at_random();
    window_close(&window);
    MPI_Finalize();
}
