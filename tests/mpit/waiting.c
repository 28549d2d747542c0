// The variables and events of rings, stalls and waiting. Each rank looks only at itself, or at a
// peer whose every step it controls by signals.
// RUN: ranks=2 threads one_host LUCID_RING_CELLS=8 LUCID_RING_BYTES=4k LUCID_SPIN_TIME=1ms LUCID_DEADLOCK=off
#include "self.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define SELF MPI_COMM_SELF

enum { CELLS = 8, RING_BYTES = CELLS * 64 + 4096, NAP_MICROSECONDS = 20000 };

static void test_rings(void)
{
    const struct variable opened = watch_variable("rings_opened", COUNTER, SELF),
                          memory = watch_variable("ring_memory", LEVEL, SELF),
                          most = watch_variable("ring_memory", HIGHWATERMARK, SELF),
                          channels = watch_variable("channels_open", SIZE, SELF);
    struct event_log *log = watch_event("ring_opened", SELF);
    CHECK_EQUAL(value_of(channels), 1);
    MPI_Comm comm;
    MPI_Comm_dup(SELF, &comm);
    const double channel = value_of(watch_variable("communicator_channel", GENERIC, comm));
    CHECK(channel > 0 && value_of(channels) == 2);
    CHECK_EQUAL(value_of(watch_variable("communicator_channel", GENERIC, WORLD)), 0);
    pass_messages(comm, 2);
    CHECK(value_of(opened) == 1 && value_of(memory) == RING_BYTES && value_of(most) == RING_BYTES);
    CHECK_EVENT(log, 0, 0, (int)channel, CELLS, 4096);
    MPI_Comm_free(&comm);
}

static void test_stalls(void)
{
    enum { COUNT = CELLS + 2 };
    const struct variable stalls = watch_variable("stalls", COUNTER, SELF),
                          time = watch_variable("stall_time", TIMER, SELF);
    struct event_log *begun = watch_event("stall_begin", SELF),
                     *ended = watch_event("stall_end", SELF);
    MPI_Request requests[COUNT];
    const double start = MPI_Wtime();
    for (int i = 0; i < COUNT; i++)
        MPI_Isend(NULL, 0, MPI_INT, 0, 0, SELF, &requests[i]);
    CHECK(value_of(stalls) == 1 && ended->count == 0);
    CHECK_EVENT(begun, 0, 0, 0);
    usleep(NAP_MICROSECONDS);
    for (int i = 0; i < COUNT; i++)
        take(SELF, 0);
    MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
    CHECK(value_of(time) > 0.99e-6 * NAP_MICROSECONDS &&
          value_of(time) < 1.01 * (MPI_Wtime() - start));
    CHECK_EVENT(ended, 0, 0, 0);
    CHECK(llabs(ended->elements[0][2] - (int64_t)(1e9 * value_of(time))) <= 1);
}

static void *wait_for_tag_9(void *unused)
{
    take(SELF, 9);
    return NULL;
}

static void test_waiting(void)
{
    const struct variable waits = watch_variable("waits", COUNTER, SELF),
                          total = watch_variable("wait_time", TIMER, SELF),
                          awake = watch_variable("spin_wait_time", TIMER, SELF),
                          asleep = watch_variable("sleep_time", TIMER, SELF),
                          sleeps = watch_variable("sleeps", COUNTER, SELF),
                          waiting = watch_variable("threads_waiting", LEVEL, SELF),
                          wakeups = watch_variable("wakeups_sent", COUNTER, SELF);
    struct event_log *logs[] = {watch_event("wait_begin", SELF), watch_event("sleep", SELF),
                                watch_event("wake", SELF), watch_event("wait_end", SELF)};
    pthread_t thread;
    const double start = MPI_Wtime();
    pthread_create(&thread, NULL, wait_for_tag_9, NULL);
    while (value_of(asleep) < 1e-6 * NAP_MICROSECONDS)
        usleep(1000);
    CHECK_EQUAL(value_of(waiting), 1);
    MPI_Send(NULL, 0, MPI_INT, 0, 9, SELF);
    pthread_join(thread, NULL);
    const double both = value_of(awake) + value_of(asleep);
    CHECK(value_of(awake) > 0.00099 && both < 1.01 * (MPI_Wtime() - start));
    CHECK(value_of(total) > both - 1e-9 && value_of(total) < both + 1e-9);
    CHECK(value_of(waits) == 1 && value_of(sleeps) == 1 && value_of(waiting) == 0);
    CHECK(value_of(wakeups) == 1 || value_of(wakeups) == 2); // the sleeper may announce itself anew
    for (int i = 0; i < 4; i++) {
        CHECK_EVENT(logs[i], 0, id_of(SELF), 0, 9);
        CHECK(logs[i]->count == 1 && (!i || logs[i - 1]->timestamps[0] < logs[i]->timestamps[0]));
    }
    CHECK(logs[2]->elements[0][3] >= 1000 * NAP_MICROSECONDS);
    CHECK(llabs(logs[3]->elements[0][3] - (int64_t)(1e9 * value_of(total))) <= 2);
}

static void await_signal(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    CHECK_EQUAL(sigwaitinfo(&signals, NULL), SIGUSR1);
}

// Rank 0 stays out of MPI while rank 1 sends more than its ring holds.
static void test_overflow(int rank, pid_t peer)
{
    enum { TRACK_BYTES = CELLS * 64 };
    const struct variable overflows = watch_variable("ring_overflows", COUNTER, SELF),
                          memory = watch_variable("overflow_memory", LEVEL, SELF);
    struct event_log *log = watch_event("ring_overflowed", SELF);
    if (rank == 0)
        kill(peer, SIGUSR1);
    await_signal();
    if (rank == 1) {
        for (int i = 0; i < CELLS; i++)
            MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
        CHECK_EQUAL(value_of(overflows), 1);
        CHECK_EVENT(log, 0, 0, TRACK_BYTES);
        kill(peer, SIGUSR1);
        return;
    }
    CHECK_EQUAL(value_of(memory), TRACK_BYTES);
    for (int i = 0; i < CELLS; i++)
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK_EQUAL(value_of(memory), 0);
}

int main(int argc, char **argv)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &(int){0});
    const int rank = rank_in(WORLD);
    int pid = getpid();
    if (rank == 0) { // while rank 1 only waits
        test_rings();
        test_stalls();
        test_waiting();
        MPI_Send(&pid, 1, MPI_INT, 1, 0, WORLD);
        MPI_Recv(&pid, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(&pid, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&(int){getpid()}, 1, MPI_INT, 0, 0, WORLD);
    }
    test_overflow(rank, pid);
    MPI_T_finalize();
    MPI_Finalize();
}
