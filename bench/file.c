// The row in which all ranks write one cube to a file in the working directory.
#include "bench.h"
#include <stdio.h>
#include <stdlib.h>

static const char path[] = "bench-array.tmp";

// The cube is cut across its fastest dimension, so each rank has a piece of every line.
static MPI_File open_view(int side)
{
    int width = side / ranks;
    MPI_Datatype slab;
    MPI_Type_create_subarray(3, (int[]){side, side, side}, (int[]){side, side, width},
                             (int[]){0, 0, rank * width}, MPI_ORDER_C, MPI_UINT64_T, &slab);
    MPI_Type_commit(&slab);
    MPI_File file;
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &file);
    MPI_File_set_view(file, 0, MPI_UINT64_T, slab, "native", MPI_INFO_NULL);
    MPI_Type_free(&slab);
    return file;
}

// Reads without MPI, so that a fault in writing cannot be hidden by the same fault in reading.
static void check_file(size_t words, uint64_t seed)
{
    uint64_t *cube = allocate(words * sizeof *cube);
    FILE *stream = fopen(path, "rb");
    EXPECT(stream != NULL && fread(cube, sizeof *cube, words, stream) == words);
    EXPECT(is_filled(cube, words, seed));
    fclose(stream);
    free(cube);
}

void write_array(struct timer *timer, size_t side)
{
    EXPECT(side % (size_t)ranks == 0);
    size_t lines = side * side, width = side / (size_t)ranks;
    uint64_t *slab = allocate(lines * width * sizeof *slab);
    MPI_File file = open_view((int)side);
    while (timer_next(timer)) {
        uint64_t seed = seed_of(timer, 0);
        for (size_t line = 0; line < lines; line++)
            fill(slab + line * width, width, seed + line * side + (size_t)rank * width);
        timer_start(timer);
        for (long i = 0; i < timer->steps; i++)
            MPI_File_write_at_all(file, 0, slab, (int)(lines * width), MPI_UINT64_T,
                                  MPI_STATUS_IGNORE);
        timer_stop(timer, 1);
        if (rank == 0)
            check_file(lines * side, seed);
    }
    MPI_File_close(&file);
    free(slab);
}
