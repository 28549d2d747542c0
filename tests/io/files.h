// What the tests of files share.
#pragma once

#include "expect.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

// Collective: a name in the working directory that no other job uses. Later calls overwrite it.
static inline const char *fresh_path(void)
{
    static char path[64];
    static int made;
    snprintf(path, sizeof path, "io-test-%d-%d.tmp", getpid(), made++);
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, MPI_COMM_WORLD);
    return path;
}

// Scales an amount of work by TEST_PERCENT, which is lowered for an emulated network file system.
static inline int percent_of(int work)
{
    const char *text = getenv("TEST_PERCENT");
    return text ? (int)(work * strtol(text, NULL, 10) / 100) : work;
}

// Errors of this file end the job.
static inline MPI_File open_path(MPI_Comm comm, const char *path, int amode)
{
    MPI_File file;
    CHECK_EQUAL(MPI_File_open(comm, path, amode, MPI_INFO_NULL, &file), MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

static inline MPI_File open_scratch(const char *path)
{
    return open_path(MPI_COMM_WORLD, path,
                     MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE);
}

static inline void set_hint(MPI_File file, const char *key, const char *value)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    MPI_File_set_info(file, info);
    MPI_Info_free(&info);
}

// Sets a view in which blocks of ints go to the ranks round-robin.
static inline void interleave(MPI_File file, int block, const char *datarep)
{
    const int stride = block * size_of(MPI_COMM_WORLD), start = block * rank_in(MPI_COMM_WORLD);
    MPI_Datatype tile;
    MPI_Type_create_subarray(1, &stride, &block, &start, MPI_ORDER_C, MPI_INT, &tile);
    MPI_Type_commit(&tile);
    MPI_File_set_view(file, 0, MPI_INT, tile, datarep, MPI_INFO_NULL);
    MPI_Type_free(&tile);
}

// Reads the file without MPI, and returns the number of bytes read.
static inline int read_plainly(const char *path, void *data, size_t room)
{
    const int descriptor = open(path, O_RDONLY);
    CHECK(descriptor >= 0);
    const int got = (int)read(descriptor, data, room);
    close(descriptor);
    return got;
}

static inline int count_in(const MPI_Status *status, MPI_Datatype type)
{
    int count;
    MPI_Get_count(status, type, &count);
    return count;
}
