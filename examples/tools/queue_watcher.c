// How long did the queue of unexpected messages get? All ranks send to rank 0, which is late.
#include <mpi.h>
#include <stdio.h>

enum { MESSAGES = 100, LAST = MESSAGES };

int main(int argc, char **argv)
{
    int provided, index, count, rank, size;
    MPI_Comm comm = MPI_COMM_WORLD;
    MPI_T_pvar_session session;
    MPI_T_pvar_handle longest;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);

    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_pvar_get_index("lucid_unexpected_length", MPI_T_PVAR_CLASS_HIGHWATERMARK, &index);
    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_handle_alloc(session, index, &comm, &longest, &count);
    MPI_T_pvar_start(session, longest);

    for (int tag = 0; tag <= LAST; tag++)
        MPI_Send(NULL, 0, MPI_INT, 0, tag, comm);
    if (rank == 0) {
        for (int tag = LAST; tag >= 0; tag--)
            for (int source = 0; source < size; source++)
                MPI_Recv(NULL, 0, MPI_INT, source, tag, comm, MPI_STATUS_IGNORE);
        unsigned long long length;
        MPI_T_pvar_read(session, longest, &length);
        printf("at most %llu messages waited for a receive\n", length);
    }
    MPI_T_finalize();
    MPI_Finalize();
}
