// Origin and target take turns with the target's memory, while the target makes no MPI call. Only
// an atomic flag in the window orders the library's accesses there with the program's, and
// ThreadSanitizer must report no race.
// RUN: ranks=2 threads
// RUN: ranks=2 threads LUCID_SINGLE_COPY=0
// RUN: ranks=2 threads LUCID_TRANSPORT=net
#include "window.h"

#include <sched.h>
#include <stdatomic.h>

enum { TARGET, ORIGIN }; // the first word of the window says whose turn it is
// These travel inside the request, as one long payload, and by rendezvous.
static const int lengths[] = {4, 7500, 200000};

static void be_target(const struct window *window, int length)
{
    _Atomic int64_t *turn = window->memory;
    int64_t *words = (int64_t *)window->memory + 1;
    for (int i = 0; i < length; i++)
        words[i] = i + 1;
    atomic_store(turn, ORIGIN);
    while (atomic_load(turn) != TARGET)
        sched_yield();
    for (int i = 0; i < length; i++) {
        CHECK_EQUAL(words[i], -i - 1);
        words[i] = 0;
    }
}

static void be_origin(const struct window *window, int length)
{
    const MPI_Aint place = window->starts[TARGET] + (MPI_Aint)sizeof(int64_t);
    int64_t *words = allocate(length * sizeof *words);
    MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, window->win);
    while (fetch_and_op(window, TARGET, 0, MPI_NO_OP, 0) != ORIGIN)
        sched_yield();
    MPI_Get(words, length, MPI_INT64_T, TARGET, place, length, MPI_INT64_T, window->win);
    MPI_Win_flush(TARGET, window->win);
    for (int i = 0; i < length; i++) {
        CHECK_EQUAL(words[i], i + 1);
        words[i] = -words[i];
    }
    MPI_Put(words, length, MPI_INT64_T, TARGET, place, length, MPI_INT64_T, window->win);
    MPI_Win_flush(TARGET, window->win);
    fetch_and_op(window, TARGET, 0, MPI_REPLACE, TARGET);
    MPI_Win_unlock(TARGET, window->win);
    free(words);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        for (int j = 0; j < FLAVORS; j++) {
            struct window window = window_open(flavors[j], (1 + lengths[i]) * sizeof(int64_t));
            (rank_in(MPI_COMM_WORLD) == TARGET ? be_target : be_origin)(&window, lengths[i]);
            window_close(&window);
        }
    }
    MPI_Finalize();
}
