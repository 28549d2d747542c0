// Collective writes keep to the stripes of a file, and the hints give it a layout. Lustre and GPFS
// are simulated: the calls that ask about them are answered here.
// RUN: ranks=3 one_host
#include "files.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

enum { LUSTRE = 0x0BD00BD0, GPFS = 0x47504653, PLAIN = 0x0BD10BD0, COMPOSITE = 0x0BD60BD0 };
enum { SET_STRIPE = 0x4008669A, UNIT = 64 << 10, SERVERS = 4 };
enum { EACH = 200000, RANKS = 3, TOTAL = EACH * RANKS };

static int rank;
static _Atomic long magic, watched_unit;
static int writes;
static uint32_t attribute[64]; // "lustre.lov", in words
static size_t attribute_size;

static void put_plain_layout(uint32_t *words, uint32_t unit, uint32_t factor)
{
    words[0] = PLAIN;
    words[6] = unit;
    words[7] = factor;
    attribute_size = (words + 8 - attribute) * sizeof *words;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int fstatfs(int descriptor, struct statfs *system)
{
    const int result = (int)syscall(SYS_fstatfs, descriptor, system);
    system->f_type = magic ? magic : system->f_type;
    return result;
}

int statfs(const char *path, struct statfs *system)
{
    const int result = (int)syscall(SYS_statfs, path, system);
    system->f_type = magic ? magic : system->f_type;
    return result;
}

ssize_t fgetxattr(int descriptor, const char *name, void *value, size_t room)
{
    CHECK(strcmp(name, "lustre.lov") == 0 && room >= attribute_size);
    memcpy(value, attribute, attribute_size);
    return attribute_size ? (ssize_t)attribute_size : (errno = ENODATA, -1);
}

int ioctl(int descriptor, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    const uint32_t *words = va_arg(rest, uint32_t *);
    va_end(rest);
    if (request != SET_STRIPE)
        return (int)syscall(SYS_ioctl, descriptor, request, words);
    CHECK(rank == 0 && magic == LUSTRE && words[0] == PLAIN && words[7] >> 16 == 0xFFFF);
    const uint32_t unit = words[6], factor = words[7] & 0xFFFF;
    if (attribute_size || !(fcntl(descriptor, F_GETFL) & O_ASYNC))
        return errno = EEXIST, -1;
    if (unit % UNIT || factor > SERVERS)
        return errno = EINVAL, -1;
    put_plain_layout(attribute, unit ? unit : UNIT, factor ? factor : 1);
    return 0;
}

ssize_t pwrite(int descriptor, const void *bytes, size_t length, off_t offset)
{
    if (watched_unit) {
        CHECK(offset % watched_unit == 0);
        CHECK(length % watched_unit == 0 || offset + length == TOTAL);
        writes++;
    }
    return syscall(SYS_pwrite64, descriptor, bytes, length, offset);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static MPI_File open_with(const char *path, const char *unit, const char *factor)
{
    MPI_Info info;
    MPI_File file;
    MPI_Info_create(&info);
    MPI_Info_set(info, "striping_unit", unit);
    MPI_Info_set(info, "striping_factor", factor);
    MPI_Info_set(info, "cb_buffer_size", "100000");
    CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, path,
                              MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE, info,
                              &file),
                MPI_SUCCESS);
    MPI_Info_free(&info);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

static long hint(MPI_File file, const char *key)
{
    MPI_Info info;
    char value[MPI_MAX_INFO_VAL] = "0";
    MPI_File_get_info(file, &info);
    MPI_Info_get_string(info, key, &(int){sizeof value}, value, &(int){0});
    MPI_Info_free(&info);
    return strtol(value, NULL, 10);
}

// The ranks' parts first lie side by side, and are then interleaved.
static void check_layout(const char *unit_hint, const char *factor_hint, long unit, long factor)
{
    static int data[EACH / 4], found[TOTAL / 4];
    const char *path = fresh_path();
    MPI_File file = open_with(path, unit_hint, factor_hint);
    struct stat facts;
    CHECK_EQUAL(stat(path, &facts), 0);
    unit = unit ? unit : facts.st_blksize;
    CHECK_EQUAL(hint(file, "striping_unit"), unit);
    CHECK_EQUAL(hint(file, "striping_factor"), factor);
    const long nodes = hint(file, "cb_nodes");
    CHECK(nodes > 0 && (!factor || nodes < factor || nodes % factor == 0));
    for (int block = EACH / 4; block >= 50; block /= 1000) {
        if (block * 4L >= 4 * unit) // such long runs are written where they are
            continue;
        for (int i = 0; i < EACH / 4; i++)
            data[i] = (i / block * RANKS + rank) * block + i % block + block;
        interleave(file, block, "native");
        watched_unit = unit;
        writes = 0;
        MPI_File_write_all(file, data, EACH / 4, MPI_INT, MPI_STATUS_IGNORE);
        watched_unit = 0;
        CHECK(writes > 0 || rank != 0);
        CHECK_EQUAL(read_plainly(path, found, TOTAL), TOTAL);
        for (int i = 0; i < TOTAL / 4; i++)
            CHECK_EQUAL(found[i], i + block);
    }
    MPI_File_close(&file);
    memset(attribute, 0, sizeof attribute);
    attribute_size = 0;
}

int main(void)
{
    MPI_Init(NULL, NULL);
    rank = rank_in(MPI_COMM_WORLD);
    check_layout(" 65536\r\n", "2", UNIT, 2);
    magic = GPFS;
    check_layout("-1", "none", 0, 0);
    magic = LUSTRE;
    check_layout("131072", "2", 2L * UNIT, 2);
    check_layout("1000", "", UNIT, 1);
    check_layout("131072", "999", UNIT, 1); // refused, so it gets the default
    put_plain_layout(attribute, 3 * UNIT, 3);
    check_layout("65536", "2", 3L * UNIT, 3); // it has a layout already

    // Three components, of which the last lies beyond the attribute's end.
    attribute[0] = COMPOSITE;
    attribute[3] = 3 << 16;
    for (int i = 0; i < 3; i++)
        attribute[8 + 12 * i + 6] = 4 * (44 + 8 * i);
    put_plain_layout(attribute + 44, UNIT, 1);
    put_plain_layout(attribute + 52, 2 * UNIT, SERVERS);
    check_layout("", "", 2L * UNIT, SERVERS);
    MPI_Finalize();
}
