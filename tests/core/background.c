// Nonblocking operations advance while the program stays out of MPI. The ranks signal each other by
// real signals.
// RUN: ranks=2 threads
// RUN: ranks=2 threads LUCID_SINGLE_COPY=off
// RUN: ranks=2 threads LUCID_TRANSPORT=net
// RUN: ranks=2 threads TEST_MULTIPLE=1
#include "watch.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum { COUNT = 1 << 19, ROUNDS = 300 };

static MPI_Comm world = MPI_COMM_WORLD;
static MPI_Datatype every_other;
static sigset_t go_on;
static int rank, peer, out[2 * COUNT], in[2 * COUNT];
static pthread_t main_thread;

static void stay_out_of_mpi(void)
{
    int number;
    CHECK_EQUAL(sigwait(&go_on, &number), 0);
}

static void fill(int seed)
{
    for (int i = 0; i < 2 * COUNT; i++)
        out[i] = seed + rank + i;
}

// The rank `absent` does not wait until the other one has finished.
static void finish(MPI_Request *request, int absent)
{
    if (rank == absent)
        stay_out_of_mpi();
    MPI_Wait(request, MPI_STATUS_IGNORE);
    if (rank != absent)
        kill(peer, SIGUSR1);
}

static void message_with_gaps(int absent)
{
    MPI_Request request;
    fill(absent);
    if (rank == 0)
        MPI_Isend(out, 1, every_other, 1, 0, world, &request);
    else
        MPI_Irecv(in, 1, every_other, 0, 0, world, &request);
    finish(&request, absent);
    for (int i = 0; rank == 1 && i < 2 * COUNT; i += 2)
        CHECK_EQUAL(in[i], absent + i);
}

static void reduction(void)
{
    MPI_Request request;
    fill(7);
    MPI_Iallreduce(out, in, COUNT, MPI_INT, MPI_SUM, world, &request);
    finish(&request, 0);
    for (int i = 0; i < COUNT; i++)
        CHECK_EQUAL(in[i], 2 * (7 + i) + 1);
}

static void add_on_main_thread(void *from, void *to, int *count, MPI_Datatype *type)
{
    CHECK(pthread_equal(pthread_self(), main_thread));
    for (int i = 0; i < *count; i++)
        ((int *)to)[i] += ((int *)from)[i];
}

// The message beside the reduction makes the progress thread poll.
static void user_operation_stays_on_its_thread(void)
{
    MPI_Op add;
    MPI_Request request;
    MPI_Op_create(add_on_main_thread, true, &add);
    int one = 1, sum = 0;
    MPI_Iallreduce(&one, &sum, 1, MPI_INT, add, world, &request);
    message_with_gaps(0);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(sum, 2);
    MPI_Op_free(&add);
}

// Pauses of all lengths make calls begin at any moment of a takeover.
static void calls_meet_takeovers(void)
{
    uint64_t dice = rank + 1;
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request requests[2];
        int done = false, echo;
        out[0] = out[COUNT / 4 - 2] = round;
        MPI_Datatype part;
        MPI_Type_vector(COUNT / 8, 1, 2, MPI_INT, &part);
        MPI_Type_commit(&part);
        MPI_Irecv(in, 1, part, 1 - rank, 0, world, &requests[0]);
        MPI_Isend(out, 1, part, 1 - rank, 0, world, &requests[1]);
        MPI_Type_free(&part);
        usleep(random_below(&dice, round % 16 ? 500 : 10000));
        MPI_Send(&round, 1, MPI_INT, 1 - rank, 1, world);
        for (; !done; usleep(random_below(&dice, 300)))
            MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
        MPI_Recv(&echo, 1, MPI_INT, 1 - rank, 1, world, MPI_STATUS_IGNORE);
        CHECK(echo == round && in[0] == round && in[COUNT / 4 - 2] == round);
    }
}

int main(void)
{
    sigemptyset(&go_on);
    sigaddset(&go_on, SIGUSR1);
    sigprocmask(SIG_BLOCK, &go_on, NULL);
    main_thread = pthread_self();
    MPI_Init_thread(NULL, NULL, getenv("TEST_MULTIPLE") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                    &(int){0});
    rank = rank_in(world);
    peer = getpid();
    MPI_Sendrecv_replace(&peer, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, world, MPI_STATUS_IGNORE);
    MPI_Type_vector(COUNT, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);

    calls_meet_takeovers();
    const struct variable takeovers = watch_variable("background_takeovers", COUNTER, world);
    message_with_gaps(0);
    usleep(400000); // The progress thread must also wake from its sleep with no limit.
    message_with_gaps(1);
    // A takeover is counted when it ends, which can be after the message has completed.
    for (int tries = 0; !value_of(takeovers) && tries < 1000; tries++)
        usleep(10000);
    CHECK(value_of(takeovers) > 0);
    reduction();
    user_operation_stays_on_its_thread();
    MPI_Type_free(&every_other);
    MPI_Finalize();
}
