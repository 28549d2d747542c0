// Makes the mistake that its argument names, with errors fatal. test_fatal.py runs it.
#include "check.h"

int main(int argc, char **argv)
{
    const char *mistake = argv[1];
    if (strcmp(mistake, "early") == 0)
        rank_in(MPI_COMM_WORLD);
    MPI_Init(&argc, &argv);
    if (strcmp(mistake, "twice") == 0)
        MPI_Init(&argc, &argv);
    if (strcmp(mistake, "rank") == 0 && rank_in(MPI_COMM_WORLD) == 1)
        MPI_Send(NULL, 0, MPI_INT, 7, 0, MPI_COMM_WORLD);
    if (strcmp(mistake, "own") == 0) {
        int class;
        MPI_Add_error_class(&class);
        MPI_Add_error_string(class, "the solver diverged");
        MPI_Comm_call_errhandler(MPI_COMM_WORLD, class);
    }
    MPI_Finalize();
    if (strcmp(mistake, "late") == 0)
        MPI_Barrier(MPI_COMM_WORLD);
}
