// What a rank has started on the network goes on while it stays out of MPI.
// RUN: ranks=2 threads LUCID_TRANSPORT=net
// RUN: ranks=2 threads LUCID_TRANSPORT=net LUCID_NET_PROVIDER=udp
#include "check.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

enum { LARGE = 20 << 20, BURST = 50, FLOOD = 5000 };

static sigset_t signals;

static void stay_out_until_told(void)
{
    CHECK_EQUAL(sigwait(&signals, &(int){0}), 0);
}

static void send_and_leave(void)
{
    const pid_t own = getpid();
    MPI_Send(&own, 1, MPI_INT, 1, 0, WORLD); // there is no connection yet
    stay_out_until_told();

    for (int i = 0; i < BURST; i++) // most of these are held back, to share a message
        MPI_Send(&i, 1, MPI_INT, 1, 0, WORLD);
    stay_out_until_told();

    char *data = memset(allocate(LARGE), 7, LARGE);
    MPI_Request request;
    MPI_Isend(data, LARGE, MPI_CHAR, 1, 0, WORLD, &request);
    stay_out_until_told();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    free(data);

    stay_out_until_told(); // while the other fills many rings
    for (int i = 0, number; i < FLOOD; i++) {
        MPI_Recv(&number, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(number, i);
    }
}

static void receive_and_tell(void)
{
    pid_t sender;
    MPI_Recv(&sender, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    kill(sender, SIGRTMIN);

    for (int i = 0, number; i < BURST; i++) {
        MPI_Recv(&number, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(number, i);
    }
    kill(sender, SIGRTMIN);

    char *data = allocate(LARGE);
    MPI_Recv(data, LARGE, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(data[0] == 7 && memcmp(data, data + 1, LARGE - 1) == 0);
    free(data);
    kill(sender, SIGRTMIN);

    for (int i = 0; i < FLOOD; i++)
        MPI_Send(&i, 1, MPI_INT, 0, 0, WORLD);
    kill(sender, SIGRTMIN);
}

int main(void)
{
    sigemptyset(&signals);
    sigaddset(&signals, SIGRTMIN); // which queues
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    MPI_Init(NULL, NULL);
    (rank_in(WORLD) ? receive_and_tell : send_and_leave)();
    MPI_Finalize();
}
