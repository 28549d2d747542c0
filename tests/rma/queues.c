// Random accesses to the program's own memory, against a model. The target is in MPI for some
// epochs and away for others, so both ends apply the queue.
// RUN: ranks=2,3 one_host
// RUN: ranks=2 one_host LUCID_WINDOW_QUEUES=off
// RUN: ranks=2 one_host TEST_ALLOC_MEM=1
#include "watch.h"
#include "window.h"

#include <sched.h>
#include <unistd.h>

enum { SLOTS = 12, SLOT_WORDS = 12000, WORDS = SLOTS * SLOT_WORDS, EPOCHS = 150, TARGET = 1 };

static MPI_Comm world = MPI_COMM_WORLD;
static int64_t model[WORDS], fetched[WORDS], expected[WORDS];
static uint64_t dice;

// Each access of an epoch has a slot to itself, so none conflict. All ranks keep the model.
static void access_slot(const struct window *window, int slot, bool is_origin)
{
    enum { PUT, GET, ADD, FETCH_AND_ADD, SWAP, KINDS };
    static int64_t operand[SLOT_WORDS];
    const int kind = random_below(&dice, KINDS), stride = random_below(&dice, 3) ? 1 : 2;
    const int most = kind == SWAP ? 1 : random_below(&dice, 2) ? 8 : SLOT_WORDS / stride;
    const int count = 1 + random_below(&dice, most), first = slot * SLOT_WORDS;
    const int64_t compare = model[first] + random_below(&dice, 2);
    for (int i = 0; i < count; i++) {
        int64_t *word = &model[first + i * stride];
        operand[i] = random_below(&dice, 1000);
        if (kind == GET || kind >= FETCH_AND_ADD)
            expected[first + i] = *word;
        if (kind == PUT || (kind == SWAP && *word == compare))
            *word = operand[i];
        else if (kind == ADD || kind == FETCH_AND_ADD)
            *word += operand[i];
    }
    if (!is_origin)
        return;
    MPI_Datatype type;
    MPI_Type_vector(count, 1, stride, MPI_INT64_T, &type);
    MPI_Type_commit(&type);
    const MPI_Aint place = window->starts[TARGET] + first * (MPI_Aint)sizeof(int64_t);
    MPI_Win win = window->win;
    if (kind == PUT)
        MPI_Put(operand, count, MPI_INT64_T, TARGET, place, 1, type, win);
    else if (kind == GET)
        MPI_Get(&fetched[first], count, MPI_INT64_T, TARGET, place, 1, type, win);
    else if (kind == ADD)
        MPI_Accumulate(operand, count, MPI_INT64_T, TARGET, place, 1, type, MPI_SUM, win);
    else if (kind == FETCH_AND_ADD)
        MPI_Get_accumulate(operand, count, MPI_INT64_T, &fetched[first], count, MPI_INT64_T, TARGET,
                           place, 1, type, MPI_SUM, win);
    else
        MPI_Compare_and_swap(operand, &compare, &fetched[first], MPI_INT64_T, TARGET, place, win);
    MPI_Type_free(&type);
}

static void run_epoch(const struct window *window)
{
    const int rank = rank_in(world);
    const bool is_fenced = random_below(&dice, 2), is_away = !random_below(&dice, 3);
    if (is_fenced)
        MPI_Win_fence(0, window->win);
    else if (rank == 0)
        MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, window->win);
    for (int slot = random_below(&dice, SLOTS); slot < SLOTS; slot++)
        access_slot(window, slot, rank == 0);
    if (rank == TARGET && is_away)
        usleep(2000);
    if (is_fenced)
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window->win);
    else if (rank == 0)
        MPI_Win_unlock(TARGET, window->win);
    MPI_Barrier(world);
    CHECK(rank != 0 || memcmp(fetched, expected, sizeof fetched) == 0);
    CHECK(rank != TARGET || memcmp(window->memory, model, sizeof model) == 0);
    MPI_Barrier(world);
}

// The target makes no MPI call, and the origin none after its local flush.
static void local_flush_delivers(const struct window *window)
{
    _Atomic int64_t *word = window->memory;
    const int64_t wanted = model[0] + 1;
    if (rank_in(world) == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, window->win);
        MPI_Put(&wanted, 1, MPI_INT64_T, TARGET, window->starts[TARGET], 1, MPI_INT64_T,
                window->win);
        MPI_Win_flush_local(TARGET, window->win);
    }
    while (rank_in(world) == TARGET && atomic_load(word) != wanted)
        sched_yield();
    MPI_Barrier(world);
    if (rank_in(world) == 0)
        MPI_Win_unlock(TARGET, window->win);
    model[0] = wanted;
}

// With a processor each, a target that waits in MPI is sure to be in time now and then.
static void check_counts(struct variable served, struct variable takeovers)
{
    const bool has_queues = !getenv("LUCID_WINDOW_QUEUES") && !getenv("TEST_ALLOC_MEM");
    cpu_set_t cpus;
    CHECK(sched_getaffinity(getppid(), sizeof cpus, &cpus) == 0);
    if (rank_in(world) == 0)
        CHECK_EQUAL(value_of(takeovers) > 0, has_queues);
    if (rank_in(world) == TARGET && (!has_queues || CPU_COUNT(&cpus) >= size_of(world)))
        CHECK_EQUAL(value_of(served) > 0, has_queues);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    dice = test_seed();
    const struct variable served = watch_variable("accesses_served_from_queue", COUNTER, world);
    const struct variable takeovers = watch_variable("queue_takeovers", COUNTER, world);
    for (int is_dynamic = 0; is_dynamic <= !getenv("TEST_ALLOC_MEM"); is_dynamic++) {
        struct window window =
            window_open(is_dynamic ? MPI_WIN_FLAVOR_DYNAMIC : MPI_WIN_FLAVOR_CREATE, sizeof model);
        memset(model, 0, sizeof model);
        for (int epoch = 0; epoch < EPOCHS; epoch++)
            run_epoch(&window);
        local_flush_delivers(&window);
        window_close(&window);
    }
    check_counts(served, takeovers);
    MPI_Finalize();
}
