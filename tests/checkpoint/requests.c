// Saves itself in the directory argv[1], and ends. After a restart it makes the other requests of
// its launcher: it saves itself again, spawns a child, prints the child's number and aborts with 7.
#include "check.h"

int main(int argc, char **argv)
{
    MPI_Comm other;
    int number = 0, restarted;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&other);
    if (other != MPI_COMM_NULL) {
        MPI_Send(&(int){42}, 1, MPI_INT, 0, 0, other);
        MPI_Comm_disconnect(&other);
        return MPI_Finalize();
    }
    MPIX_Checkpoint(MPI_COMM_WORLD, argv[1], &restarted);
    if (!restarted)
        return MPI_Finalize();
    MPIX_Checkpoint(MPI_COMM_WORLD, argv[1], &restarted);
    MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other,
                   MPI_ERRCODES_IGNORE);
    if (rank_in(MPI_COMM_WORLD) == 0) {
        MPI_Recv(&number, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
        CHECK(printf("%d\n", number) > 0 && fflush(stdout) == 0);
    }
    MPI_Comm_disconnect(&other);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Abort(MPI_COMM_WORLD, 7);
}
