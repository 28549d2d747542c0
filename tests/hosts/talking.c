// Saves itself in argv[1], with a callback that needs the network after the root's has returned.
#include "check.h"

static MPI_Comm own;

static void talk(int phase, void *state)
{
    int heard = rank_in(own) == 1 ? phase : -1;
    MPI_Bcast(&heard, 1, MPI_INT, 1, own);
    CHECK_EQUAL(heard, phase);
}

int main(int argc, char **argv)
{
    int restarted;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &(int){0});
    MPI_Comm_dup(MPI_COMM_WORLD, &own);
    MPIX_Checkpoint_register(talk, NULL);
    MPIX_Checkpoint(MPI_COMM_WORLD, argv[1], &restarted);
    if (rank_in(own) == 0)
        puts(restarted ? "restarted" : "saved");
    MPI_Comm_free(&own);
    return MPI_Finalize();
}
