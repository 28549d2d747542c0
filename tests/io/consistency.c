// The standard's consistency rules, for ranks on hosts with separate caches. The hosts are
// simulated here; `make test-nfs` uses real ones.
#include "client.h"
#include "files.h"

#include <sys/stat.h>

enum { STRIPE = 1000, STRIPES = 60, TOTAL = STRIPE * STRIPES };
enum { NEW = MPI_MODE_RDWR | MPI_MODE_CREATE };

static int rank, size;
static char data[TOTAL];

static void synchronize(MPI_File file)
{
    MPI_File_sync(file);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_sync(file);
}

static void close_file(MPI_File file)
{
    MPI_File_close(&file);
    client_forget_file();
}

static MPI_Offset size_of_file(MPI_File file)
{
    MPI_Offset bytes;
    MPI_File_get_size(file, &bytes);
    return bytes;
}

static int read_from(MPI_File file, MPI_Offset offset, int bytes)
{
    MPI_Status status;
    memset(data, '?', bytes);
    MPI_File_read_at(file, offset, data, bytes, MPI_CHAR, &status);
    return count_in(&status, MPI_CHAR);
}

static void check_stripes(int length, int round)
{
    for (int i = 0; i < TOTAL; i++)
        CHECK_EQUAL(data[i], 'a' + round + i / length % size);
}

// In the second round each host has all the old pages.
static void alternate_stripes(MPI_Comm comm)
{
    const char *path = fresh_path();
    MPI_File file = open_path(comm, path, NEW);
    for (int round = 0; round < 2; round++) {
        memset(data, 'a' + round + rank, STRIPE);
        for (MPI_Offset i = rank; i < STRIPES; i += size)
            MPI_File_write_at(file, i * STRIPE, data, STRIPE, MPI_CHAR, MPI_STATUS_IGNORE);
        synchronize(file);
        CHECK_EQUAL(size_of_file(file), TOTAL);
        CHECK_EQUAL(read_from(file, 0, TOTAL), TOTAL);
        check_stripes(STRIPE, round);
        synchronize(file);
    }
    close_file(file);
    CHECK_EQUAL(read_plainly(path, data, TOTAL), TOTAL);
    check_stripes(STRIPE, 1);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1)
        CHECK_CLASS(MPI_File_delete(path, MPI_INFO_NULL), MPI_SUCCESS);
}

// The aggregators' file domains end inside pages.
static void short_runs(void)
{
    enum { INTS = 25 };
    MPI_File file = open_scratch(fresh_path());
    set_hint(file, "cb_buffer_size", "5000");
    set_hint(file, "cb_nodes", "3");
    for (int round = 0; round < 2; round++) {
        interleave(file, INTS, "native");
        memset(data, 'a' + round + rank, TOTAL);
        (round ? MPI_File_write_all : MPI_File_write)(file, data, TOTAL / size / 4, MPI_INT,
                                                      MPI_STATUS_IGNORE);
        synchronize(file);
        MPI_File_set_view(file, 0, MPI_CHAR, MPI_CHAR, "native", MPI_INFO_NULL);
        CHECK_EQUAL(read_from(file, 0, TOTAL), TOTAL);
        check_stripes(4 * INTS, round);
        synchronize(file);
    }
    close_file(file);
}

// One rank writes, and the others have the file open read-only.
static void one_writer(void)
{
    const char *path = fresh_path();
    MPI_File file = rank == 0 ? open_path(MPI_COMM_SELF, path, NEW) : MPI_FILE_NULL;
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank != 0)
        file = open_path(MPI_COMM_SELF, path, MPI_MODE_RDONLY);
    for (int round = 1; round < 4; round++) {
        memset(data, round, TOTAL);
        if (rank == 0)
            MPI_File_write_at(file, 0, data, round * STRIPE, MPI_CHAR, MPI_STATUS_IGNORE);
        synchronize(file);
        CHECK_EQUAL(read_from(file, 0, TOTAL), round * STRIPE);
        CHECK_EQUAL(data[0], round);
        synchronize(file);
    }
    close_file(file);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(rank != 0 || unlink(path) == 0);
}

// Rank 0 changes the size, and is the one that has not seen the last rank's writes.
static void sizes(void)
{
    MPI_File file = open_scratch(fresh_path());
    memset(data, 'x', TOTAL);
    for (int round = 0; round < 2; round++) {
        if (rank == size - 1)
            MPI_File_write_at(file, 5 * PAGE, data, 3 * PAGE, MPI_CHAR, MPI_STATUS_IGNORE);
        synchronize(file);
        (round ? MPI_File_preallocate : MPI_File_set_size)(file, (MPI_Offset)round * TOTAL);
        CHECK_EQUAL(size_of_file(file), round * TOTAL);
        synchronize(file);
    }
    CHECK_EQUAL(read_from(file, 0, TOTAL), TOTAL);
    for (int i = 0; i < TOTAL; i++)
        CHECK_EQUAL(data[i], i / PAGE >= 5 && i / PAGE < 8 ? 'x' : 0);
    MPI_File_set_size(file, 10);
    CHECK_EQUAL(read_from(file, 0, TOTAL), 10);
    close_file(file);
}

static void shared_pointer(void)
{
    enum { RECORD = 50, EACH = 20 };
    MPI_File file = open_scratch(fresh_path());
    memset(data, 1 + rank, RECORD);
    for (int i = 0; i < EACH; i++)
        (i % 4 ? MPI_File_write_shared : MPI_File_write_ordered)(file, data, RECORD, MPI_CHAR,
                                                                 MPI_STATUS_IGNORE);
    synchronize(file);
    MPI_File_seek_shared(file, -RECORD * EACH * size, MPI_SEEK_END);
    CHECK_EQUAL(read_from(file, 0, TOTAL), RECORD * EACH * size);
    int own = 0;
    for (int i = 0; i < RECORD * EACH * size; i++) {
        CHECK(data[i] && data[i] == data[i - i % RECORD]);
        own += data[i] == 1 + rank;
    }
    CHECK_EQUAL(own, RECORD * EACH);
    close_file(file);
}

// Each access takes many system calls, and none is followed by a sync.
static void atomic_mode(void)
{
    enum { BYTES = 6400, ROUNDS = 12 };
    static char written[BYTES];
    MPI_File file = open_scratch(fresh_path());
    MPI_File_set_atomicity(file, true);
    set_hint(file, "cb_buffer_size", "256");
    MPI_Datatype tile, bytes;
    MPI_Type_contiguous(128, MPI_CHAR, &bytes);
    MPI_Type_create_resized(bytes, 0, 200, &tile);
    MPI_Type_commit(&tile);
    MPI_File_set_view(file, 0, MPI_CHAR, tile, "native", MPI_INFO_NULL);
    MPI_Type_free(&tile);
    MPI_Type_free(&bytes);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request request;
        memset(written, round * size + rank, BYTES);
        (round % 2 ? MPI_File_iwrite_at_all : MPI_File_iwrite_at)(file, 0, written, BYTES, MPI_CHAR,
                                                                  &request);
        CHECK_EQUAL(read_from(file, 0, BYTES), BYTES);
        CHECK(memcmp(data, data + 1, BYTES - 1) == 0);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQUAL(read_from(file, 0, BYTES), BYTES);
        CHECK(memcmp(data, data + 1, BYTES - 1) == 0 && data[0] / size == round);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    close_file(file);
}

// Each host has just cached that these names do not exist.
static void new_names(void)
{
    char folder[64], path[80];
    snprintf(folder, sizeof folder, "%s", fresh_path());
    snprintf(path, sizeof path, "%s/file", folder);
    for (int round = 0; round < 2; round++) {
        CHECK(access(path, F_OK) != 0 || round);
        MPI_Barrier(MPI_COMM_WORLD);
        CHECK(rank != 0 || round || mkdir(folder, 0700) == 0);
        close_file(open_scratch(path));
    }
    CHECK(rank != 0 || rmdir(folder) == 0);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    CHECK(size <= 4);
    alternate_stripes(MPI_COMM_WORLD);
    alternate_stripes(MPI_COMM_SELF);
    short_runs();
    one_writer();
    sizes();
    shared_pointer();
    atomic_mode();
    new_names();
    MPI_Finalize();
}
