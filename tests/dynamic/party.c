// One of the jobs of test_jobs.py. The arguments are its role, a service's name, and how it ends.
#include "dynamic.h"

#include <signal.h>
#include <unistd.h>

static MPI_Comm serve(const char *service)
{
    char port[MPI_MAX_PORT_NAME] = "";
    if (rank_in(MPI_COMM_WORLD) == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name(service, MPI_INFO_NULL, port);
        puts("published");
        fflush(stdout);
    }
    MPI_Comm inter;
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter);
    return inter;
}

static MPI_Comm call(const char *service)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Lookup_name(service, MPI_INFO_NULL, port);
    MPI_Comm inter;
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter);
    return inter;
}

static MPI_Comm meet(char **argv)
{
    MPI_Comm inter = parent_comm();
    if (strcmp(argv[1], "serve") == 0)
        return serve(argv[2]);
    if (strcmp(argv[1], "call") == 0)
        return call(argv[2]);
    if (strcmp(argv[1], "join") == 0)
        MPI_Comm_join(STDIN_FILENO, &inter);
    if (strcmp(argv[1], "spawn") == 0) // the second argument is how the children end
        MPI_Comm_spawn(argv[0], (char *[]){"child", "", argv[2], NULL}, 2, MPI_INFO_NULL, 0,
                       MPI_COMM_WORLD, &inter, MPI_ERRCODES_IGNORE);
    return inter;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    CHECK_EQUAL(argc, 4);
    MPI_Comm inter = meet(argv);
    exercise(inter);
    if (rank_in(inter) == 0)
        printf("%s: %d met %d\n", argv[1], size_of(inter), remote_size_of(inter));
    fflush(stdout);
    MPI_Barrier(inter);
    const char *ending = argv[3];
    const bool last = rank_in(inter) == size_of(inter) - 1;
    if (strcmp(ending, "die") == 0 && last)
        raise(SIGKILL);
    if (strcmp(ending, "abort") == 0 && last)
        MPI_Abort(inter, 7);
    if (strcmp(ending, "finalize") != 0)
        MPI_Comm_disconnect(&inter);
    if (strcmp(ending, "die-later") == 0)
        raise(SIGKILL);
    if (strcmp(ending, "linger") == 0 && rank_in(MPI_COMM_WORLD) == 0)
        getchar();
    MPI_Finalize();
    return 0;
}
