// Threads spawn and accept at the same time; closing a port ends another thread's accept.
// RUN: ranks=1,2 threads
#include "dynamic.h"

#include <pthread.h>

enum { THREADS = 3 };

static const char *program;
static char port[MPI_MAX_PORT_NAME];

static void *spawn_client(void *comm)
{
    MPI_Comm child = spawn_as(program, "child", 1, *(MPI_Comm *)comm);
    exercise(child);
    MPI_Send(port, sizeof port, MPI_CHAR, 0, 1, child);
    MPI_Comm_disconnect(&child);
    return NULL;
}

static void be_child(void)
{
    MPI_Comm parents = parent_comm(), inter;
    exercise(parents);
    for (int parent = 0; parent < remote_size_of(parents); parent++) {
        MPI_Recv(port, sizeof port, MPI_CHAR, parent, 1, parents, MPI_STATUS_IGNORE);
        MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter);
        exercise_and_disconnect(inter);
    }
    MPI_Comm_disconnect(&parents);
}

static void *serve(void *unused)
{
    MPI_Comm inter;
    int served = 0, error;
    for (; !(error = MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter)); served++)
        exercise_and_disconnect(inter);
    CHECK_CLASS(error, MPI_ERR_PORT);
    CHECK_EQUAL(served, THREADS);
    return NULL;
}

static void be_parent(void)
{
    pthread_t server, clients[THREADS];
    MPI_Comm comms[THREADS];
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Open_port(MPI_INFO_NULL, port);
    pthread_create(&server, NULL, serve, NULL);
    for (int i = 0; i < THREADS; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
        pthread_create(&clients[i], NULL, spawn_client, &comms[i]);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(clients[i], NULL);
        MPI_Comm_free(&comms[i]);
    }
    MPI_Close_port(port);
    pthread_join(server, NULL);
}

int main(int argc, char **argv)
{
    int provided; // a child has one thread, and so fewer channels than its parents
    MPI_Init_thread(&argc, &argv, argc > 1 ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &provided);
    program = argv[0];
    if (argc > 1)
        be_child();
    else
        be_parent();
    MPI_Finalize();
    return 0;
}
