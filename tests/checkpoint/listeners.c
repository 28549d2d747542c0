// Saves itself twice in argv[1], with many communicators and callbacks, and prints whether it was
// restarted. Each listener must hear each phase once.
#include "expect.h"
#include "watch.h"

#include <sys/mman.h>

enum { COMMUNICATORS = 10000, CALLBACKS = 1000, SCRATCH = 1 << 20, PHASES = 4 };

static MPI_Comm comms[COMMUNICATORS];
static int heard[CALLBACKS + 1][PHASES], depth;

// The phases nest: the last to register is the first to prepare.
static void listen(int phase, void *state)
{
    const int number = (int)((int(*)[PHASES])state - heard);
    heard[number][phase]++;
    CHECK_EQUAL(number, CALLBACKS - 1 - (phase == MPIX_CHECKPOINT_PREPARE ? depth++ : --depth));
}

static void make_communicators(void)
{
    for (int i = 0; i < COMMUNICATORS; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
        if (i % 100 == 0)
            CHECK_OK(write_setting("bcast_algorithm", comms[i], 1 + i / 100 % 2));
    }
}

static void use_communicators(void)
{
    for (int i = 0; i < COMMUNICATORS; i++) {
        int value = rank_in(MPI_COMM_WORLD) ? -1 : i;
        if (i % 50 == 0) {
            MPI_Bcast(&value, 1, MPI_INT, 0, comms[i]);
            CHECK_EQUAL(value, i);
        }
        MPI_Comm_free(&comms[i]);
    }
}

static void check_mistakes(void)
{
    int restarted;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_FAILS(MPIX_Checkpoint(MPI_COMM_WORLD, "/dev/null/x", &restarted), MPI_ERR_OTHER,
                "null/x");
    CHECK_FAILS(MPIX_Checkpoint(MPI_COMM_WORLD, NULL, &restarted), MPI_ERR_OTHER,
                "no checkpoint directory");
    CHECK_FAILS(MPIX_Checkpoint_register(NULL, NULL), MPI_ERR_ARG, "callback");
    CHECK_FAILS(MPIX_Checkpoint_deregister(listen, NULL), MPI_ERR_ARG, "not registered");
    CHECK_FAILS(MPIX_Checkpoint_include(heard), MPI_ERR_BASE, "MPIX_Checkpoint_exclude");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

// The first half is left out, apart from the page that it shares with a byte before it.
static char *make_scratch(void)
{
    char *memory =
        mmap(NULL, 2 * SCRATCH, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(memory, 's', 2 * SCRATCH);
    CHECK_OK(MPIX_Checkpoint_exclude(memory + 1, SCRATCH - 1));
    CHECK_OK(MPIX_Checkpoint_exclude(memory + SCRATCH, SCRATCH));
    CHECK_OK(MPIX_Checkpoint_include(memory + SCRATCH));
    return memory;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    check_mistakes();
    make_communicators();
    for (int i = 0; i <= CALLBACKS; i++)
        CHECK_OK(MPIX_Checkpoint_register(listen, heard[i]));
    CHECK_OK(MPIX_Checkpoint_deregister(listen, heard[CALLBACKS]));
    const char *scratch = make_scratch();
    struct event_log *log = watch_event("checkpoint_notified", MPI_COMM_WORLD);
    const struct variable count = watch_variable("checkpoints", COUNTER, MPI_COMM_WORLD),
                          restarts = watch_variable("checkpoint_restarts", COUNTER, MPI_COMM_WORLD),
                          calls =
                              watch_variable("checkpoint_notifications", COUNTER, MPI_COMM_WORLD),
                          pause = watch_variable("checkpoint_pause", TIMER, MPI_COMM_WORLD),
                          bytes = watch_variable("checkpoint_bytes", AGGREGATE, MPI_COMM_WORLD);
    int total = 0;
    for (int round = 1, restarted; round <= 2; round++) {
        const double paused = value_of(pause), written = value_of(bytes), start = MPI_Wtime();
        MPIX_Checkpoint(MPI_COMM_WORLD, argv[1], &restarted);
        total += restarted;
        for (int i = 0; i < CALLBACKS; i++) {
            CHECK_EQUAL(heard[i][MPIX_CHECKPOINT_PREPARE], round);
            CHECK_EQUAL(heard[i][MPIX_CHECKPOINT_CONTINUE], round - total);
            CHECK_EQUAL(heard[i][MPIX_CHECKPOINT_RESTART], total);
        }
        CHECK_EQUAL(log->count, 2 * round);
        CHECK_EVENT(log, 2 * round - 2, MPIX_CHECKPOINT_PREPARE, CALLBACKS);
        CHECK_EVENT(log, 2 * round - 1, MPIX_CHECKPOINT_CONTINUE + restarted, CALLBACKS);
        CHECK_EQUAL(value_of(count), round);
        CHECK_EQUAL(value_of(restarts), total);
        CHECK_EQUAL(value_of(calls), 2 * round * CALLBACKS);
        CHECK_EQUAL(value_of(pause) > paused, !restarted);
        CHECK(value_of(pause) - paused < MPI_Wtime() - start);
        CHECK_EQUAL(scratch[SCRATCH - 1], total ? 0 : 's');
        CHECK(scratch[1] == 's' && scratch[SCRATCH] == 's');
        if (rank_in(MPI_COMM_WORLD) == 0)
            printf("%d %.0f\n", restarted, value_of(bytes) - written);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    use_communicators();
    return MPI_Finalize();
}
