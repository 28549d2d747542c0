// What moves while the other side stays out of MPI. The ranks signal each other by real signals.
// RUN: ranks=2
#include "check.h"

#include <signal.h>
#include <unistd.h>

enum { LARGE = 1 << 20, SMALL_SENDS = 20000 };

static MPI_Comm world = MPI_COMM_WORLD;
static sigset_t go_on;
static int data[LARGE];

static void stay_out_of_mpi(void)
{
    int number;
    CHECK_EQUAL(sigwait(&go_on, &number), 0);
}

static void send_side(pid_t receiver)
{
    MPI_Request request;
    data[LARGE - 1] = 5;
    MPI_Isend(data, LARGE, MPI_INT, 1, 0, world, &request);
    stay_out_of_mpi();
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    for (int i = 0; i < SMALL_SENDS; i++) {
        data[0] = i;
        MPI_Send(data, 1 + i % 100, MPI_INT, 1, 0, world);
    }
    kill(receiver, SIGUSR1);
    stay_out_of_mpi();
}

static void receive_side(pid_t sender)
{
    MPI_Recv(data, LARGE, MPI_INT, 0, 0, world, MPI_STATUS_IGNORE);
    CHECK_EQUAL(data[LARGE - 1], 5);
    kill(sender, SIGUSR1);

    stay_out_of_mpi();
    for (int i = 0; i < SMALL_SENDS; i++) {
        MPI_Recv(data, 100, MPI_INT, 0, 0, world, MPI_STATUS_IGNORE);
        CHECK_EQUAL(data[0], i);
    }
    kill(sender, SIGUSR1);
}

int main(void)
{
    sigemptyset(&go_on);
    sigaddset(&go_on, SIGUSR1);
    sigprocmask(SIG_BLOCK, &go_on, NULL);
    MPI_Init(NULL, NULL);
    const int rank = rank_in(world);
    int pid = getpid();
    MPI_Sendrecv_replace(&pid, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, world, MPI_STATUS_IGNORE);
    if (rank == 0)
        send_side(pid);
    else
        receive_side(pid);
    MPI_Finalize();
}
