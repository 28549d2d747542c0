// Collectives whose total passes 2^31 bytes, and one with more than 2^31 elements.
// RUN: ranks=2
#include "check.h"

#include <sys/mman.h>

static const MPI_Count half = ((MPI_Count)1 << 30) + 4321, step = 1000003;

static char mark(MPI_Count index, int rank)
{
    return (char)(1 + (index + rank) % 101);
}

// Only the marked pages take memory: all others map the zero page.
static char *marked(MPI_Count bytes, int rank)
{
    char *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(data != MAP_FAILED);
    for (MPI_Count i = bytes - 1; rank >= 0 && i >= 0; i -= step)
        data[i] = mark(i, rank);
    return data;
}

static void check_and_clear(char *data, MPI_Count bytes, int rank)
{
    for (MPI_Count i = bytes - 1; i > 0; i -= step) {
        CHECK(data[i] == mark(i, rank) && data[i - 1] == 0);
        data[i] = 0;
    }
}

int main(void)
{
    MPI_Init(NULL, NULL);
    const int rank = rank_in(MPI_COMM_WORLD);
    char *own = marked(half, rank), *all = marked(2 * half, rank ? rank : -1);
    if (rank == 0)
        madvise(all, 2 * half, MADV_HUGEPAGE); // fewer page faults

    MPI_Gather(own, (int)half, MPI_BYTE, all, (int)half, MPI_BYTE, 0, MPI_COMM_WORLD);
    for (int sender = 0; rank == 0 && sender < 2; sender++)
        check_and_clear(all + sender * half, half, sender);

    // The displacement fits an int in items, but not in bytes.
    const int far = (int)(half / 2 - 1);
    MPI_Gatherv(&(int){7 + rank}, 1, MPI_INT, all, (int[]){1, 1}, (int[]){0, far}, MPI_INT, 0,
                MPI_COMM_WORLD);
    CHECK(rank != 0 || (((int *)all)[0] == 7 && ((int *)all)[far] == 8));

    MPI_Bcast_c(all, 2 * half, MPI_BYTE, 1, MPI_COMM_WORLD);
    check_and_clear(all, 2 * half, 1);
    MPI_Finalize();
}
