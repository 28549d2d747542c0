// No descriptor of the library's takes the number of a standard stream that the program has closed,
// before MPI_Init or after it. A failure shows only in the exit status.
// RUN: ranks=1,3
// RUN: ranks=3 threads LUCID_TRANSPORT=net
// RUN: ranks=3 AFTER_INIT=1
// RUN: ranks=3 threads AFTER_INIT=1 LUCID_TRANSPORT=net
#include "check.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool closes_again;

// The test uses closed descriptors on purpose, so it makes these system calls itself. Through libc,
// the thread sanitizer would report each as a use after close.
static void close_streams(void)
{
    for (int stream = 0; stream <= STDERR_FILENO; stream++)
        syscall(SYS_close, stream);
}

static void check_streams(void)
{
    char byte = 0;
    CHECK(syscall(SYS_write, STDOUT_FILENO, &byte, 1) < 0 && errno == EBADF);
    CHECK(syscall(SYS_write, STDERR_FILENO, &byte, 1) < 0 && errno == EBADF);
    CHECK(syscall(SYS_read, STDIN_FILENO, &byte, 1) < 0 && errno == EBADF);
    if (closes_again)
        close_streams();
}

static void pass_word(int from, int to)
{
    if (rank_in(MPI_COMM_WORLD) == from)
        MPI_Send(NULL, 0, MPI_INT, to, 0, MPI_COMM_WORLD);
    if (rank_in(MPI_COMM_WORLD) == to)
        MPI_Recv(NULL, 0, MPI_INT, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

// Ranks 1 and 2 first connect once both have closed their streams.
static void close_between_connections(void)
{
    for (int rank = 1; rank <= 2; rank++) {
        pass_word(rank, 0);
        pass_word(0, rank);
    }
    close_streams();
    pass_word(2, 0);
    pass_word(0, 1);
    pass_word(1, 2);
}

int main(void)
{
    closes_again = getenv("AFTER_INIT");
    if (!closes_again)
        close_streams();
    MPI_Init(NULL, NULL);
    if (closes_again)
        close_between_connections();
    MPI_Barrier(MPI_COMM_WORLD);
    check_streams();

    char name[MPI_MAX_PORT_NAME];
    MPI_Open_port(MPI_INFO_NULL, name);
    check_streams();
    MPI_Close_port(name);

    MPI_File file;
    snprintf(name, sizeof name, "closed-streams-%d", getpid());
    CHECK_EQUAL(MPI_File_open(MPI_COMM_SELF, name,
                              MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                              MPI_INFO_NULL, &file),
                MPI_SUCCESS);
    check_streams();
    MPI_File_close(&file);
    MPI_Finalize();
}
