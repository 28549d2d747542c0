// A PMPI profiler: counts and times the sends and receives of any program.
//   mpicc -shared -fPIC profiler.c -o profiler.so
//   mpiexec -n 2 -x LD_PRELOAD=./profiler.so ./program
#include <mpi.h>
#include <stdio.h>

static long sends, receives;
static double seconds;

int MPI_Send(const void *buf, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm)
{
    const double start = PMPI_Wtime();
    const int error = PMPI_Send(buf, count, type, dest, tag, comm);
    seconds += PMPI_Wtime() - start;
    sends++;
    return error;
}

int MPI_Recv(void *buf, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
             MPI_Status *status)
{
    const double start = PMPI_Wtime();
    const int error = PMPI_Recv(buf, count, type, source, tag, comm, status);
    seconds += PMPI_Wtime() - start;
    receives++;
    return error;
}

int MPI_Finalize(void)
{
    int rank;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    printf("rank %d: %ld sends and %ld receives in %.6f s\n", rank, sends, receives, seconds);
    return PMPI_Finalize();
}
