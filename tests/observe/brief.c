// Makes brief calls until the report only samples their time, then slow calls from the same lines.
// It prints how long the large messages and waits took. With an argument, a receive never returns.
#include "check.h"

#include <unistd.h>

enum { BRIEF_CALLS = 20000, ROUNDS = 5, LARGE = 32 << 20, PAUSE = 50000 };

static char *out, *in;

__attribute__((noinline)) static void exchange(int bytes)
{
    CHECK(!MPI_Sendrecv(out, bytes, MPI_BYTE, 0, 0, in, bytes, MPI_BYTE, 0, 0, MPI_COMM_SELF,
                        MPI_STATUS_IGNORE));
}

__attribute__((noinline)) static void receive(int source)
{
    CHECK(!MPI_Recv(NULL, 0, MPI_BYTE, source, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
}

// A tool's counters must still count while a report is recorded.
static MPI_T_pvar_handle watch_sends(MPI_T_pvar_session *session)
{
    int index;
    MPI_T_pvar_handle handle;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0});
    MPI_T_pvar_session_create(session);
    CHECK(!MPI_T_pvar_get_index("lucid_sent_messages", MPI_T_PVAR_CLASS_COUNTER, &index));
    CHECK(!MPI_T_pvar_handle_alloc(*session, index, NULL, &handle, &(int){0}));
    MPI_T_pvar_start(*session, handle);
    return handle;
}

static void beside_a_tool(void)
{
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle = watch_sends(&session);
    for (int i = 0; i < BRIEF_CALLS; i++)
        exchange(1);
    unsigned long long sent;
    MPI_T_pvar_read(session, handle, &sent);
    CHECK(sent == BRIEF_CALLS);
    MPI_T_pvar_session_free(&session);
    MPI_T_finalize();
}

static void make_brief_calls(void)
{
    for (int i = 0; i < BRIEF_CALLS; i++) {
        exchange(1);
        receive(MPI_PROC_NULL);
    }
}

static void measure(bool hangs)
{
    double seconds = 0, waited = 0;
    beside_a_tool();
    for (int round = 0; round < ROUNDS; round++) {
        make_brief_calls();
        seconds -= MPI_Wtime();
        exchange(LARGE);
        seconds += MPI_Wtime();
        make_brief_calls();
        MPI_Send(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        waited -= MPI_Wtime();
        receive(1);
        waited += MPI_Wtime();
    }
    printf("%f %f\n", seconds, waited);
    if (!hangs)
        return;
    make_brief_calls();
    receive(1);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    out = allocate(LARGE);
    in = allocate(LARGE);
    const int rank = rank_in(MPI_COMM_WORLD);
    if (rank == 0)
        measure(argc > 1);
    for (int round = 0; rank == 1 && round < ROUNDS; round++) {
        MPI_Message message;
        MPI_Mprobe(0, 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(NULL, 0, MPI_BYTE, &message, MPI_STATUS_IGNORE);
        usleep(PAUSE);
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    }
    free(out);
    free(in);
    MPI_Finalize();
}
