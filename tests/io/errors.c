// Each failure has its class and names its file, on every rank, wherever it happened.
// With an argument, the program fills up the file system of that path instead.
// RUN: ranks=1,3
#include "files.h"

#define CHECK_ERROR(call, class, words) \
    do {                                \
        const int code_ = (call);       \
        CHECK_CLASS(code_, class);      \
        CHECK(mentions(code_, words));  \
    } while (0)

enum { RDWR_NEW = MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE };

static int rank, size, data[1 << 18];

static bool mentions(int code, const char *words)
{
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(code, text, &(int){0});
    if (!strstr(text, words))
        fprintf(stderr, "%s\n", text);
    return strstr(text, words);
}

static int try_open(const char *path, int amode)
{
    MPI_File file = MPI_FILE_NULL;
    const int code = MPI_File_open(MPI_COMM_WORLD, path, amode, MPI_INFO_NULL, &file);
    CHECK(file == MPI_FILE_NULL);
    return code;
}

static MPI_File open_returning(const char *path, int amode)
{
    MPI_File file;
    CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, path, amode, MPI_INFO_NULL, &file), MPI_SUCCESS);
    return file;
}

static void opening(void)
{
    const char *path = fresh_path();
    CHECK_ERROR(try_open(path, MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE, path);
    CHECK_ERROR(MPI_File_delete(path, MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE, path);
    CHECK_ERROR(try_open(".", MPI_MODE_RDONLY), MPI_ERR_BAD_FILE, "directory");
    CHECK_ERROR(try_open(path, MPI_MODE_RDONLY | MPI_MODE_CREATE), MPI_ERR_AMODE, "CREATE");
    CHECK_ERROR(try_open(path, MPI_MODE_CREATE), MPI_ERR_AMODE, "exactly one");
    char long_name[5000] = {0};
    memset(long_name, 'x', sizeof long_name - 1);
    CHECK_ERROR(try_open(long_name, RDWR_NEW), MPI_ERR_BAD_FILE, "too long");

    MPI_File file = open_returning(path, RDWR_NEW);
    CHECK_ERROR(try_open(path, RDWR_NEW | MPI_MODE_EXCL), MPI_ERR_FILE_EXISTS, path);
    CHECK_ERROR(try_open(rank == size - 1 ? "not/there" : path, MPI_MODE_RDWR),
                MPI_ERR_NO_SUCH_FILE, "not/there");
    if (size > 1)
        CHECK_ERROR(try_open(path, rank ? MPI_MODE_RDWR : MPI_MODE_RDONLY), MPI_ERR_NOT_SAME,
                    "amode");
    MPI_File reader = open_returning(path, MPI_MODE_RDONLY);
    MPI_File writer = open_returning(path, MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL);
    CHECK_ERROR(MPI_File_write_all(reader, data, 1, MPI_INT, NULL), MPI_ERR_READ_ONLY, path);
    CHECK_ERROR(MPI_File_set_size(reader, 1), MPI_ERR_READ_ONLY, path);
    CHECK_ERROR(MPI_File_read_shared(writer, data, 1, MPI_INT, NULL), MPI_ERR_ACCESS, path);
    CHECK_ERROR(MPI_File_write(writer, data, 1, MPI_INT, NULL), MPI_ERR_UNSUPPORTED_OPERATION,
                path);
    MPI_File_close(&reader);
    MPI_File_close(&writer);
    MPI_File_close(&file);
}

static void full_disk(const char *path, int amode)
{
    enum { ALL = sizeof data / sizeof *data };
    MPI_File file = open_returning(path, amode);
    MPI_Request request;
    MPI_Status status;
    interleave(file, 2, "native");
    CHECK_ERROR(MPI_File_write_at(file, 0, data, ALL, MPI_INT, &status), MPI_ERR_NO_SPACE, path);
    CHECK_EQUAL(count_in(&status, MPI_INT), 0);
    // First only the last rank writes. Then only rank 0 does, as the aggregator for all.
    CHECK_ERROR(MPI_File_write_at_all(file, 0, data, rank == size - 1 ? ALL : 0, MPI_INT, &status),
                MPI_ERR_NO_SPACE, path);
    set_hint(file, "cb_nodes", "1");
    const int code = MPI_File_iwrite_at_all(file, 0, data, ALL, MPI_INT, &request);
    CHECK_ERROR(code ? code : MPI_Wait(&request, &status), MPI_ERR_NO_SPACE, path);
    if (amode & MPI_MODE_CREATE)
        CHECK_ERROR(MPI_File_preallocate(file, sizeof data), MPI_ERR_NO_SPACE, path);
    CHECK_CLASS(MPI_File_close(&file), MPI_SUCCESS);
}

static int set_indexed_view(MPI_File file, int first, int second)
{
    MPI_Datatype tile;
    MPI_Type_create_indexed_block(2, 2, (int[]){first, second}, MPI_INT, &tile);
    MPI_Type_commit(&tile);
    const int code = MPI_File_set_view(file, 0, MPI_INT, tile, "native", MPI_INFO_NULL);
    MPI_Type_free(&tile);
    return code;
}

static void arguments(void)
{
    MPI_File file = open_returning(fresh_path(), RDWR_NEW);
    const bool last = rank == size - 1;
    CHECK_ERROR(set_indexed_view(file, last ? -1 : 0, 4), MPI_ERR_IO, "negative");
    CHECK_ERROR(set_indexed_view(file, 4, 0), MPI_ERR_IO, "decreasing");
    CHECK_ERROR(set_indexed_view(file, 0, 1), MPI_ERR_IO, "overlap");
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", MPI_INFO_NULL),
                MPI_ERR_TYPE, "whole etypes");
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "xdr", MPI_INFO_NULL),
                MPI_ERR_UNSUPPORTED_DATAREP, "xdr");
    interleave(file, 1, "native");
    CHECK_ERROR(MPI_File_write_at_all(file, last ? -1 : 0, data, 99, MPI_INT, NULL), MPI_ERR_ARG,
                "offset is -1");
    CHECK_ERROR(MPI_File_write_ordered(file, data, last ? 3 : 4, MPI_CHAR, NULL), MPI_ERR_TYPE,
                "whole etypes");
    CHECK_ERROR(MPI_File_read_at(file, INT64_MAX / 5, data, 1, MPI_INT, NULL), MPI_ERR_ARG, "2^62");
    CHECK_ERROR(MPI_File_seek(file, -1, MPI_SEEK_CUR), MPI_ERR_ARG, "outside the view");
    CHECK_ERROR(MPI_File_seek_shared(file, -1, MPI_SEEK_SET), MPI_ERR_ARG, "outside the view");
    CHECK_ERROR(MPI_File_seek(file, 0, SEEK_END), MPI_ERR_ARG, "MPI_SEEK_END");
    CHECK_ERROR(MPI_File_set_size(file, -1), MPI_ERR_ARG, "size");
    CHECK_ERROR(MPI_File_read_all_end(file, data, NULL), MPI_ERR_IO, "_begin");
    CHECK_CLASS(MPI_File_read_all_begin(file, data, 1, MPI_INT), MPI_SUCCESS);
    CHECK_ERROR(MPI_File_read_all_begin(file, data, 1, MPI_INT), MPI_ERR_IO, "begun already");
    CHECK_ERROR(MPI_File_write_all_end(file, data, NULL), MPI_ERR_IO, "_begin");
    CHECK_CLASS(MPI_File_read_all_end(file, data, NULL), MPI_SUCCESS);
    MPI_File_close(&file);
}

// A conversion function that fails partway through on the last rank.
static int refuse(void *ints, MPI_Datatype type, int count, void *bytes, MPI_Offset position,
                  void *extra)
{
    memset(bytes, 0, count * sizeof(int));
    return rank == size - 1 && position > 100 ? 77 : MPI_SUCCESS;
}

static int only_ints(MPI_Datatype type, MPI_Aint *extent, void *extra)
{
    *extent = type == MPI_INT ? *(MPI_Aint *)extra : MPI_UNDEFINED;
    return MPI_SUCCESS;
}

static void conversions(void)
{
    static MPI_Aint extent = sizeof(int);
    CHECK_CLASS(MPI_Register_datarep("fussy", MPI_CONVERSION_FN_NULL, refuse, only_ints, &extent),
                MPI_SUCCESS);
    CHECK_ERROR(MPI_Register_datarep("native", refuse, refuse, only_ints, NULL),
                MPI_ERR_DUP_DATAREP, "native");
    MPI_File file = open_returning(fresh_path(), RDWR_NEW);
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_FLOAT, MPI_FLOAT, "fussy", MPI_INFO_NULL),
                MPI_ERR_CONVERSION, "MPI_FLOAT");
    set_hint(file, "cb_buffer_size", "256");
    interleave(file, 1, "fussy");
    CHECK_ERROR(MPI_File_write_all(file, data, 1000, MPI_INT, NULL), MPI_ERR_CONVERSION, "77");
    int value = 1;
    CHECK_CLASS(MPI_File_read_at_all(file, 0, &value, 1, MPI_INT, NULL), MPI_SUCCESS);
    CHECK_EQUAL(value, 0);
    MPI_File_close(&file);
}

static MPI_File handled_file;
static int handled_class;

static void remember(MPI_File *file, int *code, ...)
{
    handled_file = *file;
    handled_class = class_of(*code);
}

// A new file inherits the handler of MPI_FILE_NULL, which also gets the errors that have no file.
static void handlers(void)
{
    MPI_Errhandler handler;
    MPI_File_get_errhandler(MPI_FILE_NULL, &handler);
    CHECK(handler == MPI_ERRORS_RETURN);
    MPI_File_create_errhandler(remember, &handler);
    MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    MPI_Errhandler_free(&handler);
    const char *path = fresh_path();
    try_open(path, MPI_MODE_RDONLY);
    CHECK(handled_file == MPI_FILE_NULL && handled_class == MPI_ERR_NO_SUCH_FILE);
    MPI_File file = open_returning(path, RDWR_NEW), stale = file;
    MPI_File_seek(file, -1, MPI_SEEK_SET);
    CHECK(handled_file == file && handled_class == MPI_ERR_ARG);
    MPI_File_call_errhandler(file, MPI_ERR_QUOTA);
    CHECK_EQUAL(handled_class, MPI_ERR_QUOTA);
    MPI_File_close(&file);
    MPI_File_sync(stale);
    CHECK(handled_file == MPI_FILE_NULL && handled_class == MPI_ERR_FILE);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
}

int main(int argc, char **argv)
{
    MPI_Init(NULL, NULL);
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    if (argc > 1) {
        full_disk(argv[1], RDWR_NEW);
    } else {
        opening();
        full_disk("/dev/full", MPI_MODE_WRONLY);
        arguments();
        conversions();
        handlers();
    }
    MPI_Finalize();
}
