// Tries each algorithm of MPI_Allreduce on one communicator while the job runs, and keeps the best.
#include <mpi.h>
#include <stdio.h>

enum { COUNT = 4096, ROUNDS = 50 };

// The same answer on all ranks, so that all choose alike.
static double time_allreduce(MPI_Comm comm)
{
    static double data[COUNT];
    MPI_Allreduce(MPI_IN_PLACE, data, COUNT, MPI_DOUBLE, MPI_SUM, comm);
    double seconds = -MPI_Wtime();
    for (int i = 0; i < ROUNDS; i++)
        MPI_Allreduce(MPI_IN_PLACE, data, COUNT, MPI_DOUBLE, MPI_SUM, comm);
    seconds += MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, comm);
    return seconds / ROUNDS;
}

int main(int argc, char **argv)
{
    int provided, index, count, algorithms, rank, best = 0;
    double least = 1e9;
    MPI_Comm comm = MPI_COMM_WORLD;
    MPI_T_enum names;
    MPI_T_cvar_handle algorithm;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(comm, &rank);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_cvar_get_index("lucid_allreduce_comm_algorithm", &index);
    MPI_T_cvar_get_info(index, NULL, NULL, NULL, NULL, &names, NULL, NULL, NULL, NULL);
    MPI_T_enum_get_info(names, &algorithms, NULL, NULL);
    MPI_T_cvar_handle_alloc(index, &comm, &algorithm, &count);

    for (int i = 0, value; i < algorithms; i++) {
        char name[64];
        MPI_T_enum_get_item(names, i, &value, name, &(int){sizeof name});
        MPI_T_cvar_write(algorithm, &value);
        const double seconds = time_allreduce(comm);
        if (rank == 0)
            printf("%-20s %8.1f us%s\n", name, 1e6 * seconds,
                   seconds < least ? "  best so far" : "");
        if (seconds < least) {
            least = seconds;
            best = value;
        }
    }
    MPI_T_cvar_write(algorithm, &best);
    MPI_T_finalize();
    MPI_Finalize();
}
