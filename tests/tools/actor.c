// A job whose last rank does what the first argument says, for the launcher's tests.
#include <mpi.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void act(const char *action, const char *detail)
{
    if (strcmp(action, "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, (int)strtol(detail, NULL, 10));
    if (strcmp(action, "exit") == 0)
        _exit((int)strtol(detail, NULL, 10));
    if (strcmp(action, "signal") == 0)
        raise((int)strtol(detail, NULL, 10));
    if (strcmp(action, "system") == 0 && system(detail) != 0)
        exit(EXIT_FAILURE);
    if (strcmp(action, "fork") == 0) {
        if (fork() == 0)
            _exit(3);
        wait(NULL);
    }
    if (strcmp(action, "err") == 0)
        printf("returned %d\n", MPI_Send(NULL, -1, MPI_INT, 0, 0, MPI_COMM_WORLD) != MPI_SUCCESS);
    while (strcmp(action, "hang") == 0)
        pause();
}

// The last rank dies with a lock that the others want.
static void die_holding_lock(int rank, int size)
{
    void *base;
    MPI_Win window;
    MPI_Win_allocate(1, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    if (rank == size - 1)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1)
        raise(SIGKILL);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, size - 1, 0, window);
    MPI_Win_unlock(size - 1, window);
}

int main(int argc, char **argv)
{
    int rank, size;
    if (argc > 1 && strcmp(argv[1], "err-early") == 0)
        printf("returned %d\n", MPI_Comm_rank(MPI_COMM_WORLD, &rank) != MPI_SUCCESS);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    printf("%d of %d\n", rank, size);
    if (argc > 1 && strcmp(argv[1], "locked") == 0)
        die_holding_lock(rank, size);
    if (rank == size - 1) {
        for (int other = 0; other < rank; other++)
            MPI_Recv(NULL, 0, MPI_INT, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        act(argc > 1 ? argv[1] : "", argc > 2 ? argv[2] : "");
        for (int other = 0; other < rank; other++)
            MPI_Send(NULL, 0, MPI_INT, other, 0, MPI_COMM_WORLD);
    } else {
        MPI_Send(NULL, 0, MPI_INT, size - 1, 0, MPI_COMM_WORLD);
        MPI_Recv(NULL, 0, MPI_INT, size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
    return 0;
}
