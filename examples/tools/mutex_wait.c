// How long do threads wait for the library's locks? Two threads send to themselves, each on its own
// communicator. Compare: mpiexec --set lock_granularity=global ./mutex_wait
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>

static void *exchange(void *comm)
{
    for (int i = 0, in; i < 200000; i++)
        MPI_Sendrecv(&i, 1, MPI_INT, 0, 0, &in, 1, MPI_INT, 0, 0, *(MPI_Comm *)comm,
                     MPI_STATUS_IGNORE);
    return NULL;
}

static void run_threads(void)
{
    MPI_Comm comms[2];
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        MPI_Comm_dup(MPI_COMM_SELF, &comms[i]);
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, exchange, &comms[i]);
    for (int i = 0; i < 2; i++) {
        pthread_join(threads[i], NULL);
        MPI_Comm_free(&comms[i]);
    }
}

int main(int argc, char **argv)
{
    int provided, index, count;
    double seconds;
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);

    MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided);
    MPI_T_pvar_get_index("lucid_lock_wait_time", MPI_T_PVAR_CLASS_TIMER, &index);
    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count);
    MPI_T_pvar_start(session, handle);
    run_threads();
    MPI_T_pvar_read(session, handle, &seconds);
    printf("threads waited %.6f s for locks\n", seconds);
    MPI_T_finalize();

    MPI_Finalize();
}
