// For test_moved.py: a file that was local at the checkpoint is on NFS after the restart.
#include "client.h"
#include "files.h"

enum { COUNT = 3000 };

int main(void)
{
    static int data[COUNT], found[2 * COUNT];
    MPI_Init(NULL, NULL);
    const int rank = rank_in(MPI_COMM_WORLD);
    MPI_File file = open_path(MPI_COMM_WORLD, "data", MPI_MODE_RDWR | MPI_MODE_CREATE);
    interleave(file, 1, "native");
    int restarted;
    MPIX_Checkpoint(MPI_COMM_WORLD, "saved", &restarted);
    if (restarted)
        setenv("SIMULATED", "nfs", true);
    for (int i = 0; i < COUNT; i++)
        data[i] = 2 * i + rank;
    MPI_File_write(file, data, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_EQUAL(client.is_direct, restarted);
    MPI_File_close(&file);
    client_forget_file();
    CHECK_EQUAL(read_plainly("data", found, sizeof found), sizeof found);
    for (int i = 0; i < 2 * COUNT; i++)
        CHECK_EQUAL(found[i], i);
    MPI_Finalize();
}
