// A rank is stopped while more messages are sent to it than a provider's queue holds. None is
// lost, and the job ends.
// RUN: ranks=2 threads one_host LUCID_TRANSPORT=net
// RUN: ranks=2 threads one_host LUCID_TRANSPORT=net LUCID_NET_PROVIDER=udp
#include "check.h"

#include <signal.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

enum { MESSAGES = 3001 };

// A poll after every second send keeps them from sharing a message.
static void send_all(void)
{
    int receiver;
    MPI_Recv(&receiver, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Ssend(NULL, 0, MPI_INT, 1, 0, WORLD);
    CHECK(kill(receiver, SIGSTOP) == 0);
    for (int i = 0; i < MESSAGES; i++) {
        MPI_Send(&i, 1, MPI_INT, 1, 0, WORLD);
        if (i % 2)
            MPI_Iprobe(1, 0, WORLD, &(int){0}, MPI_STATUS_IGNORE);
    }
    CHECK(kill(receiver, SIGCONT) == 0);
}

static void receive_all(void)
{
    MPI_Send(&(int){getpid()}, 1, MPI_INT, 0, 0, WORLD);
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0, number; i < MESSAGES; i++) {
        MPI_Recv(&number, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(number, i);
    }
}

int main(void)
{
    MPI_Init(NULL, NULL);
    if (rank_in(WORLD) == 0)
        send_all();
    else
        receive_all();
    MPI_Finalize();
}
