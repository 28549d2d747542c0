// A rank stops answering. Each call that needs it then ends with an error that names it, and the
// other ranks can still talk to each other.
// RUN: ranks=3 one_host threads LUCID_TRANSPORT=net LUCID_NET_TIMEOUT=1s LUCID_DEADLOCK=off
#include "check.h"

#include <signal.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

enum { HEALTHY = 1, STOPPED = 2, LARGE = 1 << 20, TAG_UNUSED = 9 };

static void check_lost(int error)
{
    int class, length;
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_class(error, &class);
    CHECK_EQUAL(class, MPI_ERR_PROC_ABORTED);
    MPI_Error_string(error, text, &length);
    CHECK(strstr(text, "rank 2 on"));
}

static void await_stop(pid_t pid)
{
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    while (state != 'T') {
        FILE *file = fopen(path, "r");
        CHECK(file && fscanf(file, "%*d %*s %c", &state) == 1);
        fclose(file);
    }
}

// In these objects the stopped rank is rank 0, which makes ids, holds the shared file pointer and
// is the root of the lock tree.
static MPI_Comm reversed;
static MPI_File file;
static MPI_Win win;

static void make_objects(void)
{
    char path[64];
    pid_t pid = getpid();
    MPI_Comm_split(WORLD, 0, -rank_in(WORLD), &reversed);
    MPI_Bcast(&pid, 1, MPI_INT, 0, WORLD);
    snprintf(path, sizeof path, "lost-%d", pid);
    CHECK_EQUAL(
        MPI_File_open(reversed, path, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file),
        MPI_SUCCESS);
    if (pid == getpid())
        unlink(path);
    MPI_Win_create_dynamic(MPI_INFO_NULL, reversed, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
}

static void use_objects(void)
{
    MPI_Comm duplicate;
    MPI_Request request;
    MPI_Comm_idup(reversed, &duplicate, &request);
    check_lost(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_EQUAL(size_of(duplicate), 0); // it was not connected
    CHECK_EQUAL(MPI_Comm_free(&duplicate), MPI_SUCCESS);

    char parts[2] = {0};
    MPI_Precv_init(parts, 2, 1, MPI_CHAR, STOPPED, 0, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    check_lost(MPI_Parrived(request, 0, &(int){0}));
    check_lost(MPI_Wait(&request, MPI_STATUS_IGNORE));
    MPI_Psend_init(parts, 2, 1, MPI_CHAR, STOPPED, 0, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Pready_range(0, 1, request);
    check_lost(MPI_Wait(&request, MPI_STATUS_IGNORE));

    check_lost(MPI_File_get_position_shared(file, &(MPI_Offset){0}));
    check_lost(MPI_File_write_shared(file, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE));
    check_lost(MPI_File_read_all(file, &(char){0}, 1, MPI_CHAR, MPI_STATUS_IGNORE));
    check_lost(MPI_File_sync(file));
    check_lost(MPI_Win_lock_all(0, win));
    check_lost(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, HEALTHY, 0, win));
}

static void lose_a_rank(char *data)
{
    pid_t stopped;
    MPI_Recv(&stopped, 1, MPI_INT, STOPPED, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Probe(STOPPED, 1, WORLD, MPI_STATUS_IGNORE);
    kill(stopped, SIGSTOP);
    await_stop(stopped);

    MPI_Request read, send, posted, any, healthy, barrier;
    MPI_Irecv(data, LARGE, MPI_CHAR, STOPPED, 1, WORLD, &read);
    MPI_Isend(data + LARGE, LARGE, MPI_CHAR, STOPPED, 0, WORLD, &send);
    MPI_Irecv(NULL, 0, MPI_INT, STOPPED, TAG_UNUSED, WORLD, &posted);
    MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, TAG_UNUSED, WORLD, &any);
    MPI_Irecv(NULL, 0, MPI_INT, HEALTHY, 0, WORLD, &healthy);
    MPI_Ibarrier(WORLD, &barrier);
    check_lost(MPI_Probe(STOPPED, TAG_UNUSED, WORLD, MPI_STATUS_IGNORE));
    check_lost(MPI_Wait(&read, MPI_STATUS_IGNORE));
    check_lost(MPI_Wait(&send, MPI_STATUS_IGNORE));
    check_lost(MPI_Wait(&posted, MPI_STATUS_IGNORE));
    check_lost(MPI_Wait(&any, MPI_STATUS_IGNORE));
    check_lost(MPI_Wait(&barrier, MPI_STATUS_IGNORE));

    check_lost(MPI_Send(NULL, 0, MPI_INT, STOPPED, 0, WORLD));
    check_lost(MPI_Recv(NULL, 0, MPI_INT, STOPPED, 0, WORLD, MPI_STATUS_IGNORE));
    check_lost(MPI_Iprobe(STOPPED, 0, WORLD, &(int){0}, MPI_STATUS_IGNORE));
    check_lost(MPI_Allreduce(MPI_IN_PLACE, &(int){0}, 1, MPI_INT, MPI_SUM, WORLD));
    MPI_Irecv(NULL, 0, MPI_INT, STOPPED, 0, WORLD, &posted);
    int error = MPI_SUCCESS;
    for (int done = 0; !done;)
        error = MPI_Test(&posted, &done, MPI_STATUS_IGNORE);
    check_lost(error);
    use_objects();

    CHECK_EQUAL(MPI_Send(data, LARGE, MPI_CHAR, HEALTHY, 0, WORLD), MPI_SUCCESS);
    CHECK_EQUAL(MPI_Wait(&healthy, MPI_STATUS_IGNORE), MPI_SUCCESS);
    check_lost(MPI_Finalize());
    MPI_Abort(WORLD, 0);
}

int main(void)
{
    static char data[2 * LARGE];
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    make_objects();
    const int rank = rank_in(WORLD);
    if (rank == STOPPED) {
        MPI_Send(&(int){getpid()}, 1, MPI_INT, 0, 0, WORLD);
        MPI_Isend(data, LARGE, MPI_CHAR, 0, 1, WORLD, &(MPI_Request){0});
    } else if (rank == HEALTHY) {
        MPI_Recv(data, LARGE, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
    } else {
        lose_a_rank(data);
    }
    for (;;) // Rank 0 ends the job.
        pause();
}
