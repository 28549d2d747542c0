// Transfers in flight are unharmed by fork, system, popen, and the program's signals and timers.
// RUN: ranks=2,3
// RUN: ranks=2 LUCID_SINGLE_COPY=off
#include "check.h"

#include <errno.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LARGE = 1 << 19, ROUNDS = 4 };

static volatile sig_atomic_t ticks;

static void tick(int number)
{
    ticks = 1;
}

static void set_timer(int microseconds)
{
    const struct timeval period = {.tv_usec = microseconds};
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
}

static void start_others(int *buffer)
{
    const pid_t child = fork();
    if (child == 0) {
        memset(buffer, 0xff, LARGE * sizeof *buffer);
        _exit(3);
    }
    int status;
    CHECK(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && WEXITSTATUS(status) == 3);
    CHECK_EQUAL(WEXITSTATUS(system("exit 4")), 4);
    FILE *pipe = popen("exit 5", "r");
    CHECK(pipe && WEXITSTATUS(pclose(pipe)) == 5);
}

int main(int argc, char **argv)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick}, NULL); // it interrupts system calls
    set_timer(300);
    MPI_Init(&argc, &argv);
    const int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    const int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    int *out = allocate(LARGE * sizeof *out), *in = allocate(LARGE * sizeof *in);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < LARGE; i++)
            out[i] = i + rank + round;
        MPI_Request requests[2];
        MPI_Irecv(in, LARGE, MPI_INT, previous, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(out, LARGE, MPI_INT, next, 0, MPI_COMM_WORLD, &requests[1]);
        if (round % size == rank)
            start_others(round % 2 ? in : out);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < LARGE; i++)
            CHECK_EQUAL(in[i], i + previous + round);
    }
    MPI_Finalize();
    CHECK(ticks);
    set_timer(0);
    free(out);
    free(in);
    return 0;
}
