// The shared pointer, access modes, sizes, hints, and views of unusual shapes.
// RUN: ranks=1,4
#include "files.h"

#include <sys/stat.h>

static int rank, size;

static MPI_Offset shared_position(MPI_File file)
{
    MPI_Offset position;
    MPI_File_get_position_shared(file, &position);
    return position;
}

static MPI_Offset size_of_file(MPI_File file)
{
    MPI_Offset bytes;
    MPI_File_get_size(file, &bytes);
    return bytes;
}

static void shared_writes_take_turns(void)
{
    const int each = percent_of(200);
    MPI_File file = open_scratch(fresh_path());
    MPI_File_set_view(file, 12, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    for (int i = 0; i < each; i += 2) {
        MPI_Request request;
        MPI_File_write_shared(file, (int[]){rank, i}, 2, MPI_INT, MPI_STATUS_IGNORE);
        const int record[] = {rank, i + 1};
        MPI_File_iwrite_shared(file, record, 2, MPI_INT, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_File_seek_shared(file, -2L * each * size, MPI_SEEK_END);
    CHECK_EQUAL(shared_position(file), 0);
    MPI_Barrier(MPI_COMM_WORLD);
    int *next = allocate(size * sizeof *next), record[2];
    for (int i = 0; rank == size - 1 && i < each * size; i++) {
        MPI_File_read_shared(file, record, 2, MPI_INT, MPI_STATUS_IGNORE);
        CHECK(record[0] >= 0 && record[0] < size);
        CHECK_EQUAL(record[1], next[record[0]]++);
    }
    MPI_File_seek_shared(file, -2, MPI_SEEK_CUR);
    CHECK_EQUAL(shared_position(file), 2 * each * size - 2);
    free(next);
    MPI_File_close(&file);
}

// After a header, rank r writes r copies of its number, twice.
static void ordered_and_sequential(void)
{
    const char *path = fresh_path();
    int data[4] = {rank, rank, rank, rank}, found[16];
    MPI_File file =
        open_path(MPI_COMM_WORLD, path, MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_SEQUENTIAL);
    if (rank == size - 1)
        MPI_File_write_shared(file, "head", 4, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_write_ordered(file, data, rank, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_write_ordered_begin(file, data, rank, MPI_INT);
    MPI_File_write_ordered_end(file, data, MPI_STATUS_IGNORE);
    const int total = size * (size - 1);
    CHECK_EQUAL(shared_position(file), total);
    MPI_File_close(&file);
    CHECK_EQUAL(read_plainly(path, found, sizeof found), 4 + 4 * total);
    CHECK(memcmp(found, "head", 4) == 0);
    for (int i = 0; i < 2 * rank; i++)
        CHECK_EQUAL(found[1 + i / rank * total / 2 + rank * (rank - 1) / 2 + i % rank], rank);

    file = open_path(MPI_COMM_WORLD, path,
                     MPI_MODE_RDONLY | MPI_MODE_APPEND | MPI_MODE_DELETE_ON_CLOSE);
    MPI_Offset position;
    MPI_File_get_position(file, &position);
    CHECK_EQUAL(position, 4 + 4 * total);
    CHECK_EQUAL(shared_position(file), position);
    MPI_File_seek_shared(file, 4, MPI_SEEK_SET);
    MPI_Status status;
    MPI_File_read_ordered(file, found, rank, MPI_INT, &status);
    MPI_File_read_ordered_begin(file, found + rank, rank, MPI_INT);
    MPI_File_read_ordered_end(file, found + rank, &status);
    CHECK_EQUAL(count_in(&status, MPI_INT), rank);
    for (int i = 0; i < 2 * rank; i++)
        CHECK_EQUAL(found[i], rank);
    MPI_File_close(&file);
    CHECK(access(path, F_OK) != 0);
}

static void sizes(void)
{
    MPI_File file = open_scratch(fresh_path());
    MPI_File_preallocate(file, 0);
    MPI_File_preallocate(file, 5000);
    CHECK_EQUAL(size_of_file(file), 5000);
    MPI_File_preallocate(file, 10);
    CHECK_EQUAL(size_of_file(file), 5000);
    MPI_File_set_size(file, 10);
    CHECK_EQUAL(size_of_file(file), 10);
    // Interleaved, and past what 32 bits can count.
    const MPI_Offset far = (MPI_Offset)1 << 31;
    int data[64] = {[63] = rank + 1}, found[64] = {0};
    interleave(file, 1, "native");
    MPI_File_write_at_all(file, far, data, 64, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    CHECK_EQUAL(size_of_file(file), (far + 64) * 4 * size);
    MPI_File_read_at(file, far, found, 64, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_EQUAL(found[63], rank + 1);
    MPI_File_close(&file);
}

static void check_hint(MPI_File file, const char *key, const char *expected)
{
    MPI_Info info;
    char value[MPI_MAX_INFO_VAL];
    int found;
    MPI_File_get_info(file, &info);
    MPI_Info_get_string(info, key, &(int){sizeof value}, value, &found);
    CHECK(found && strcmp(value, expected) == 0);
    MPI_Info_free(&info);
}

static void properties(void)
{
    const char *path = fresh_path();
    const int amode = MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_DELETE_ON_CLOSE;
    char name[80], home[PATH_MAX];
    snprintf(name, sizeof name, "ufs:%s", path);
    MPI_Info info;
    MPI_File file;
    MPI_Info_create(&info);
    MPI_Info_set(info, "file_perm", " 0600 ");
    MPI_Info_set(info, "cb_buffer_size", "8192");
    CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, name, amode, info, &file), MPI_SUCCESS);
    MPI_Info_free(&info);
    struct stat facts;
    CHECK(stat(path, &facts) == 0 && (facts.st_mode & 0777) == 0600);
    set_hint(file, "collective_buffering", " FALSE\r\n");
    set_hint(file, "cb_buffer_size", "many");
    check_hint(file, "collective_buffering", "false");
    check_hint(file, "cb_buffer_size", "8192");
    check_hint(file, "filename", path);

    int number;
    MPI_Group group;
    MPI_File_get_amode(file, &number);
    CHECK_EQUAL(number, amode);
    MPI_File_get_group(file, &group);
    MPI_Group_rank(group, &number);
    CHECK_EQUAL(number, rank);
    MPI_Group_free(&group);
    CHECK(MPI_File_f2c(MPI_File_c2f(file)) == file);
    CHECK(MPI_File_fromint(MPI_File_toint(MPI_FILE_NULL)) == MPI_FILE_NULL);

    CHECK(getcwd(home, sizeof home) && chdir("/") == 0);
    MPI_File_close(&file);
    CHECK(file == MPI_FILE_NULL && chdir(home) == 0 && access(path, F_OK) != 0);
}

static void overlapping_view(void)
{
    const char *path = fresh_path();
    MPI_File writer = open_scratch(path);
    MPI_File_write_at_all(writer, 0, "abcdefghijkl", 12, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File file = open_path(MPI_COMM_WORLD, path, MPI_MODE_RDONLY);
    MPI_Datatype tile, etype;
    MPI_Type_vector(3, 3, 1, MPI_CHAR, &tile);
    MPI_Type_commit(&tile);
    MPI_File_set_view(file, 1, MPI_CHAR, tile, "INTERNAL", MPI_INFO_NULL);
    MPI_Type_free(&tile);
    char text[MPI_MAX_DATAREP_STRING] = "";
    MPI_File_read_all(file, text, 14, MPI_CHAR, MPI_STATUS_IGNORE);
    CHECK(strcmp(text, "bcdcdedefghihi") == 0);

    MPI_Offset disp;
    int bytes;
    MPI_File_get_view(file, &disp, &etype, &tile, text);
    MPI_Type_size(tile, &bytes);
    CHECK(disp == 1 && etype == MPI_CHAR && bytes == 9 && strcmp(text, "internal") == 0);
    MPI_Type_free(&tile);
    MPI_File_close(&file);
    MPI_File_close(&writer);
}

// Each rank waits for the requests in a different order, and for one only after closing the file.
static void many_collectives_at_once(void)
{
    enum { CALLS = 8, EACH = 500 };
    static int data[CALLS * EACH], found[4 * CALLS * EACH];
    const char *path = fresh_path();
    MPI_File file = open_path(MPI_COMM_WORLD, path, MPI_MODE_WRONLY | MPI_MODE_CREATE);
    set_hint(file, "cb_buffer_size", "1000");
    interleave(file, 1, "native");
    MPI_Request requests[CALLS];
    for (int i = 0; i < CALLS * EACH; i++)
        data[i] = i * size + rank;
    for (int i = 0; i < CALLS; i++)
        MPI_File_iwrite_all(file, data + i * EACH, EACH, MPI_INT, &requests[i]);
    for (int i = 0; i < CALLS / 2; i++)
        MPI_Wait(&requests[(i + 3 * rank) % CALLS], MPI_STATUS_IGNORE);
    MPI_File stale = file;
    MPI_File_close(&file);
    CHECK_CLASS(MPI_File_write_shared(stale, data, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_FILE);
    MPI_Waitall(CALLS, requests, MPI_STATUSES_IGNORE);
    CHECK_EQUAL(read_plainly(path, found, sizeof found), sizeof data * size);
    for (int i = 0; i < CALLS * EACH * size; i++)
        CHECK_EQUAL(found[i], i);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        CHECK_CLASS(MPI_File_delete(path, MPI_INFO_NULL), MPI_SUCCESS);
}

// In external32, displacements given in elements shrink with the elements; those in bytes do not.
static void portable_types(void)
{
    const char *path = fresh_path();
    MPI_File file = open_scratch(path);
    MPI_Datatype in_items, in_bytes, mixed;
    MPI_Type_vector(2, 1, 3, MPI_LONG, &in_items);
    MPI_Type_create_hvector(2, 1, 24, MPI_LONG, &in_bytes);
    MPI_Type_commit(&in_items);
    MPI_File_set_view(file, 0, MPI_LONG, in_items, "external32", MPI_INFO_NULL);
    MPI_Aint extent;
    MPI_File_get_type_extent(file, in_items, &extent);
    CHECK_EQUAL(extent, 16);
    MPI_File_get_type_extent(file, in_bytes, &extent);
    CHECK_EQUAL(extent, 28);
    MPI_File_write_all(file, (long[]){0x01020304, -2}, 2, MPI_LONG, MPI_STATUS_IGNORE);
    char found[200];
    CHECK_EQUAL(read_plainly(path, found, sizeof found), 16);
    CHECK(memcmp(found, "\1\2\3\4\0\0\0\0\0\0\0\0\377\377\377\376", 16) == 0);

    // With so small a buffer, elements are cut in two.
    struct record {
        short tag;
        double value;
    } records[16], back[16];
    for (int i = 0; i < 16; i++)
        records[i] = (struct record){(short)i, 1.0};
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8},
                           (MPI_Datatype[]){MPI_SHORT, MPI_DOUBLE}, &mixed);
    MPI_Type_commit(&mixed);
    set_hint(file, "cb_buffer_size", "64");
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "external32", MPI_INFO_NULL);
    MPI_File_write_all(file, records, 16, mixed, MPI_STATUS_IGNORE);
    CHECK_EQUAL(read_plainly(path, found, sizeof found), 160);
    CHECK(memcmp(found + 60, "\0\6\77\360\0\0\0\0\0\0", 10) == 0);
    MPI_File_read_at(file, 0, back, 16, mixed, MPI_STATUS_IGNORE);
    for (int i = 0; i < 16; i++)
        CHECK(back[i].tag == i && back[i].value == 1.0);
    MPI_Type_free(&in_items);
    MPI_Type_free(&in_bytes);
    MPI_Type_free(&mixed);
    MPI_File_close(&file);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    CHECK(size <= 4);
    shared_writes_take_turns();
    ordered_and_sequential();
    sizes();
    properties();
    overlapping_view();
    many_collectives_at_once();
    portable_types();
    MPI_Finalize();
}
