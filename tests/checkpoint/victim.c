// Rank 0 is killed after a checkpoint, while rank 1 reads its window. It has enough memory that
// rank 1 finds that gone long before the launcher hears of the death.
#include "check.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static long exposed = 7;
    int restarted;
    MPI_Win win;
    MPI_Init(&argc, &argv);
    MPI_Win_create(&exposed, sizeof exposed, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPIX_Checkpoint(MPI_COMM_WORLD, "saved", &restarted);
    if (rank_in(MPI_COMM_WORLD) == 0 && !restarted) {
        const size_t size = 256 << 20;
        char *ballast =
            mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(ballast != MAP_FAILED);
        madvise(ballast, size, MADV_NOHUGEPAGE);
        memset(ballast, 1, size);
        raise(SIGKILL);
    }
    MPI_Win_lock_all(0, win);
    do {
        long value = 0;
        MPI_Get(&value, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win);
        MPI_Win_flush(0, win);
        CHECK_EQUAL(value, 7);
        usleep(100);
    } while (!restarted);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
