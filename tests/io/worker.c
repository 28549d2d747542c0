// Large nonblocking accesses run while the program computes, in order, and report their errors.
// RUN: ranks=1,2 threads
#include "files.h"

#include <sys/stat.h>

enum { COUNT = 1 << 18, BYTES = COUNT * sizeof(int) };

static int out[2][COUNT], in[COUNT];

static void await_size(const char *path, off_t size)
{
    for (struct stat status = {0}; status.st_size < size; usleep(200))
        CHECK(stat(path, &status) == 0);
}

static void write_without_waiting(MPI_File file, const char *path, bool collectively)
{
    MPI_Request request;
    MPI_Status status;
    const int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    MPI_File_set_size(file, 0);
    (collectively ? MPI_File_iwrite_at_all : MPI_File_iwrite_at)(file, (MPI_Offset)rank * BYTES,
                                                                 out[0], COUNT, MPI_INT, &request);
    await_size(path, (off_t)size * BYTES);
    MPI_Wait(&request, &status);
    CHECK_EQUAL(count_in(&status, MPI_INT), COUNT);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void keep_order(MPI_File file)
{
    const MPI_Offset place = (MPI_Offset)(2 + rank_in(MPI_COMM_WORLD)) * BYTES;
    MPI_Request requests[3];
    MPI_Offset size;
    int last;
    MPI_File_iwrite_at(file, place, out[0], COUNT, MPI_INT, &requests[0]);
    MPI_File_iwrite_at(file, place, out[1], COUNT, MPI_INT, &requests[1]);
    MPI_File_iread_at(file, place, in, COUNT, MPI_INT, &requests[2]);
    MPI_File_get_size(file, &size);
    CHECK(size >= place + BYTES);
    MPI_Request_free(&requests[0]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    CHECK(memcmp(in, out[1], BYTES) == 0);

    MPI_File_iwrite_at(file, place, out[0], COUNT, MPI_INT, &requests[0]);
    MPI_File_read_at(file, place + BYTES - sizeof last, &last, 1, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_EQUAL(last, out[0][COUNT - 1]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
}

static void report_full_disk(void)
{
    MPI_Request request;
    MPI_File file = open_path(MPI_COMM_SELF, "/dev/full", MPI_MODE_WRONLY);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    CHECK_EQUAL(MPI_File_iwrite_at(file, 0, out[0], COUNT, MPI_INT, &request), MPI_SUCCESS);
    CHECK_EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE);
    MPI_File_close(&file);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    for (int i = 0; i < COUNT; i++)
        out[1][i] = -(out[0][i] = i + 1);
    const char *path = fresh_path();
    MPI_File file = open_scratch(path);
    write_without_waiting(file, path, false);
    write_without_waiting(file, path, true);
    keep_order(file);
    MPI_File_close(&file);
    report_full_disk();
    MPI_Finalize();
}
