// For test_pending.py: rank 0 polls while many collective writes are waiting for rank 1.
#include "files.h"

#include <valgrind/callgrind.h>

enum { LOOKS = 200, MOST = 1000 };

int main(void)
{
    static MPI_Request requests[MOST];
    static int data[MOST], found[2 * MOST];
    MPI_Init(NULL, NULL);
    const int rank = rank_in(MPI_COMM_WORLD);
    const char *path = fresh_path();
    MPI_File file = open_scratch(path);
    for (int count = MOST / 10; count <= MOST; count *= 10) {
        if (rank == 1)
            MPI_Barrier(MPI_COMM_WORLD);
        for (int i = 0; i < count; i++) {
            data[i] = count + 2 * i + rank;
            MPI_File_iwrite_at_all(file, 8L * i + 4L * rank, &data[i], 1, MPI_INT, &requests[i]);
        }
        CALLGRIND_ZERO_STATS;
        for (int i = 0; rank == 0 && i < LOOKS; i++)
            MPI_Test(&requests[0], &(int){0}, MPI_STATUS_IGNORE);
        CALLGRIND_DUMP_STATS_AT(count == MOST ? "many" : "few");
        if (rank == 0)
            MPI_Barrier(MPI_COMM_WORLD);
        MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
        CHECK_EQUAL(read_plainly(path, found, sizeof found), 8 * count);
        for (int i = 0; i < 2 * count; i++)
            CHECK_EQUAL(found[i], count + i);
    }
    MPI_File_close(&file);
    MPI_Finalize();
}
