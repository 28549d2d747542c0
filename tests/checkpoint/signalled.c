// A timer keeps firing, and its handler has no SA_RESTART. After a checkpoint that must still
// interrupt the calls that wait, and still not those on files. Run by test_process.py.
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

static volatile sig_atomic_t ticks;
static struct sigaction earlier;

static void tick(int signal)
{
    ticks++;
}

static void pass_on(int signal)
{
    earlier.sa_handler(signal);
}

static void check_calls(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (ticks = 0; ticks < 1000;) {
        const int fd = open("file", O_RDWR | O_CREAT, 0644);
        CHECK(fd >= 0 && pwrite(fd, "x", 1, 0) == 1 && lseek(fd, 0, SEEK_SET) == 0);
        CHECK(close(fd) == 0 && unlink("file") == 0);
    }
    int ends[2];
    CHECK(pipe(ends) == 0 && mkfifo("fifo", 0600) == 0);
    CHECK(read(ends[0], &(char){0}, 1) < 0 && errno == EINTR);
    CHECK(open("fifo", O_WRONLY) < 0 && errno == EINTR);
    CHECK(close(ends[0]) == 0 && close(ends[1]) == 0 && unlink("fifo") == 0);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

int main(int argc, char **argv)
{
    int restarted;
    MPI_Init(&argc, &argv);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick}, NULL);
    MPIX_Checkpoint(MPI_COMM_WORLD, "saved", &restarted);
    check_calls();
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = pass_on}, &earlier);
    MPIX_Checkpoint(MPI_COMM_WORLD, "saved", &restarted);
    check_calls();
    return MPI_Finalize();
}
