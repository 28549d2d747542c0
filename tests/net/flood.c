// A sender floods a rank that stays outside MPI. Neither process grows without bound, and every
// message arrives in order once the receiver returns.
// RUN: ranks=2 one_host threads LUCID_TRANSPORT=net LUCID_OVERFLOW_LIMIT=1M
// RUN: ranks=2 threads one_host LUCID_TRANSPORT=net LUCID_OVERFLOW_LIMIT=0 LUCID_NET_PROVIDER=udp
#include "check.h"

#include <signal.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

// Together they are far more than the limit and the system's socket buffers hold.
enum { MESSAGES = 10000, INTS = 2048 };

static int message[INTS];

// Returns whether the send is still pending after a second.
static bool is_held_up(MPI_Request *request)
{
    int done = 0;
    for (const double start = MPI_Wtime(); !done && MPI_Wtime() - start < 1;)
        MPI_Test(request, &done, MPI_STATUS_IGNORE);
    return !done;
}

static void flood(void)
{
    pid_t receiver;
    MPI_Recv(&receiver, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    int held_up_at = 0;
    for (int i = 1; i <= MESSAGES; i++) {
        MPI_Request request;
        message[0] = message[INTS - 1] = i;
        MPI_Isend(message, INTS, MPI_INT, 1, 0, WORLD, &request);
        if (!held_up_at && is_held_up(&request)) {
            held_up_at = i;
            kill(receiver, SIGUSR1);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(held_up_at || i < MESSAGES / 2);
    }
}

int main(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    MPI_Init(NULL, NULL);
    if (rank_in(WORLD) == 0) {
        flood();
    } else {
        MPI_Send(&(int){getpid()}, 1, MPI_INT, 0, 0, WORLD);
        sigwait(&signals, &(int){0});
        for (int i = 1; i <= MESSAGES; i++) {
            MPI_Recv(message, INTS, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK(message[0] == i && message[INTS - 1] == i);
        }
    }
    MPI_Finalize();
}
