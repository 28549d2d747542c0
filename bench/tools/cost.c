// What measuring costs. Usage: cost TOOL PATTERN ROUNDS [threads]
// TOOL is none, variables (all of them running) or event (the same, and an empty callback for one
// event of each message). PATTERN is latency or rate. One rank sends to itself; two, to each other.
// It prints nanoseconds for each message: the median of several batches of so many rounds.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WINDOW = 64, BATCHES = 9 };

static int rank, peer;

static void run_all_variables(void)
{
    int count, provided;
    MPI_Comm comm = MPI_COMM_WORLD;
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_pvar_get_num(&count);
    MPI_T_pvar_session_create(&session);
    for (int i = 0; i < count; i++)
        MPI_T_pvar_handle_alloc(session, i, &comm, &handle, &(int){0});
    MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES);
}

static void ignore(MPI_T_event_instance event, MPI_T_event_registration registration,
                   MPI_T_cb_safety safety, void *user_data)
{
}

static void listen_to_receives(void)
{
    int index;
    MPI_T_event_registration registration;
    MPI_T_event_get_index("lucid_receive_posted", &index);
    MPI_T_event_handle_alloc(index, NULL, MPI_INFO_NULL, &registration);
    MPI_T_event_register_callback(registration, MPI_T_CB_REQUIRE_THREAD_SAFE, MPI_INFO_NULL, NULL,
                                  ignore);
}

// Each returns the number of messages that it timed.
static int latency(void)
{
    long word = 0;
    if (rank == 0)
        MPI_Send(&word, 1, MPI_LONG, peer, 0, MPI_COMM_WORLD);
    MPI_Recv(&word, 1, MPI_LONG, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1)
        MPI_Send(&word, 1, MPI_LONG, peer, 0, MPI_COMM_WORLD);
    return rank == peer ? 1 : 2;
}

static int rate(void)
{
    static long out[WINDOW], in[WINDOW];
    MPI_Request requests[2 * WINDOW];
    int count = 0;
    for (int i = 0; peer == 0 && i < WINDOW; i++)
        MPI_Irecv(&in[i], 1, MPI_LONG, peer, 0, MPI_COMM_WORLD, &requests[count++]);
    for (int i = 0; rank == 0 && i < WINDOW; i++)
        MPI_Isend(&out[i], 1, MPI_LONG, peer, 0, MPI_COMM_WORLD, &requests[count++]);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    if (rank == 1)
        MPI_Send(NULL, 0, MPI_LONG, peer, 1, MPI_COMM_WORLD);
    else if (peer == 1)
        MPI_Recv(NULL, 0, MPI_LONG, peer, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return WINDOW;
}

static int by_size(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Instructions are counted inside this function.
__attribute__((noinline)) double measured_batch(int (*pattern)(void), long rounds)
{
    long messages = 0;
    const double start = MPI_Wtime();
    for (long i = 0; i < rounds; i++)
        messages += pattern();
    return 1e9 * (MPI_Wtime() - start) / (double)messages;
}

int main(int argc, char **argv)
{
    int size, provided;
    if (argc < 4)
        return EXIT_FAILURE;
    MPI_Init_thread(&argc, &argv, argc > 4 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    peer = size - 1 - rank;
    if (strcmp(argv[1], "none") != 0)
        run_all_variables();
    if (strcmp(argv[1], "event") == 0)
        listen_to_receives();
    int (*pattern)(void) = strcmp(argv[2], "rate") == 0 ? rate : latency;
    const long rounds = strtol(argv[3], NULL, 10);
    long messages = 0;
    for (long i = 0; i < rounds; i++)
        messages += pattern();
    double times[BATCHES];
    for (int i = 0; i < BATCHES; i++)
        times[i] = measured_batch(pattern, rounds);
    qsort(times, BATCHES, sizeof *times, by_size);
    if (rank == 0)
        printf("%f %ld\n", times[BATCHES / 2], BATCHES * messages);
    MPI_Finalize();
}
