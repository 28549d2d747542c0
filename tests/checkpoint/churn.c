// churn SEED STEPS PAUSE: the ranks take turns at random operations on a few files and folders,
// with a pause of that many microseconds after each. What they write depends on all that they have
// read, and on the outcome of each call, so one wrong byte or name spreads. Each step prints a hash
// of it all.
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { PAGE = 4096, SLOTS = 4, LARGE = 3 << 19 };

static uint64_t dice, hash;
static int fds[SLOTS] = {-1, -1, -1, -1};
static FILE *stream;
static MPI_File mpi_file = MPI_FILE_NULL;
static char *mapping, bytes[LARGE];

static int roll(int bound)
{
    return random_below(&dice, bound);
}

static long note(long result)
{
    hash = (hash ^ (uint64_t)(result < 0 ? -errno : result)) * 0x100000001b3;
    return result;
}

static void note_bytes(const char *from, long count)
{
    for (long i = 0; i < count; i += 1 + count / 512)
        note((unsigned char)from[i]);
}

// The last two results are valid.
static const char *any_of(const char *const *names, int count)
{
    static char paths[2][32];
    static int turn;
    static const char *const folders[] = {"", "", "", "", "d/", "d/", "e/", "d/e/"};
    char *path = paths[turn++ % 2];
    const char *folder = folders[roll(8)];
    snprintf(path, sizeof *paths, "%s%s", folder, names[roll(count)]);
    return path;
}

static const char *any_file(void)
{
    return any_of((const char *[]){"a", "b", "c", "f"}, 4);
}

static const char *any_folder(void)
{
    return roll(8) ? any_of((const char *[]){"d", "e"}, 2) : any_file();
}

// The sizes lie on both sides of each of the file journal's thresholds.
static size_t any_size(void)
{
    return roll(roll(6) ? 300 : roll(3) ? 200000 : LARGE);
}

static size_t fill(void)
{
    const size_t size = any_size();
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)((hash >> i % 57) + i / 251);
    return size;
}

static int open_any(void)
{
    static const int ways[] = {O_WRONLY | O_CREAT | O_TRUNC,
                               O_WRONLY | O_CREAT | O_APPEND,
                               O_RDWR | O_CREAT | O_APPEND,
                               O_RDWR | O_CREAT,
                               O_RDWR | O_CREAT,
                               O_RDWR,
                               O_WRONLY | O_CREAT | O_EXCL,
                               O_RDONLY};
    const char *path = any_file();
    struct stat status;
    const int fd =
        stat(path, &status) == 0 && S_ISDIR(status.st_mode) ? -1 : open(path, ways[roll(8)], 0644);
    note(fd >= 0);
    if (fd >= 0 && roll(2))
        note(lseek(fd, 0, SEEK_END));
    return fd;
}

static void use_descriptor(int fd)
{
    const off_t place = (off_t)any_size();
    const size_t size = fill();
    switch (roll(14)) {
    case 0:
        note(pwrite(fd, bytes, size, place));
        break;
    case 1:
        note(lseek(fd, place, SEEK_SET));
        break;
    case 2:
        note(lseek(fd, -place, roll(2) ? SEEK_CUR : SEEK_END));
        break;
    case 3:
        note_bytes(bytes, note(read(fd, bytes, size)));
        break;
    case 4:
        note_bytes(bytes, note(pread(fd, bytes, LARGE, 0)));
        break;
    case 5:
        note(ftruncate(fd, place));
        break;
    case 6:
        note(writev(fd, (struct iovec[]){{bytes, size / 2}, {bytes, size}}, 2));
        break;
    case 7:
        note(fcntl(fd, F_SETFL, roll(2) ? O_APPEND : 0));
        break;
    case 8:
        note(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, place, (off_t)size + 1));
        break;
    default:
        note(write(fd, bytes, size));
    }
}

static void use_slot(void)
{
    int *fd = &fds[roll(SLOTS)];
    if (*fd >= 0 && roll(12)) {
        use_descriptor(*fd);
        return;
    }
    const int other = fds[roll(SLOTS)], next = other < 0 || roll(6) ? open_any() : dup(other);
    close(*fd);
    *fd = next;
}

static void use_briefly(void)
{
    const int fd = open_any();
    for (int i = roll(3); fd >= 0 && i >= 0; i--)
        use_descriptor(fd);
    close(fd);
}

static void use_stream(void)
{
    if (stream && roll(5)) {
        fprintf(stream, "%lx\n", hash);
        if (!roll(3))
            fflush(stream);
        return;
    }
    if (stream)
        fclose(stream);
    const char *path = any_file();
    stream = fopen(path, (const char *[]){"w", "a", "r+"}[roll(3)]);
    note(stream != NULL);
}

static void use_mpi_file(void)
{
    if (mpi_file != MPI_FILE_NULL && roll(5)) {
        const MPI_Offset place = (MPI_Offset)any_size();
        note(MPI_File_write_at(mpi_file, place, bytes, (int)fill(), MPI_BYTE, MPI_STATUS_IGNORE));
        return;
    }
    if (mpi_file != MPI_FILE_NULL)
        MPI_File_close(&mpi_file);
    // On NFS, MPI-IO bypasses the page cache, and the kernel does not keep the two coherent.
    struct statfs system;
    CHECK(statfs(".", &system) == 0);
    const char *path =
        system.f_type == NFS_SUPER_MAGIC ? any_of((const char *[]){"m"}, 1) : any_file();
    note(MPI_File_open(MPI_COMM_SELF, path, MPI_MODE_RDWR | MPI_MODE_CREATE, MPI_INFO_NULL,
                       &mpi_file) == MPI_SUCCESS);
}

// What lies past the end of a file is not defined, so a descriptor stays open to ask for its size.
static void use_mapping(void)
{
    static int fd = -1;
    static bool writes;
    struct stat status;
    if (mapping && roll(6)) {
        const int place = roll(roll(2) ? PAGE : 50);
        CHECK(fstat(fd, &status) == 0);
        if (place < status.st_size)
            note((unsigned char)mapping[place]);
        if (place < status.st_size && writes)
            mapping[place] = (char)hash;
        return;
    }
    if (mapping)
        munmap(mapping, PAGE);
    close(fd);
    writes = roll(3);
    const char *path = any_file();
    const int mapped = open(path, writes ? O_RDWR : O_RDONLY);
    mapping = mmap(NULL, PAGE, PROT_READ | (writes ? PROT_WRITE : 0), MAP_SHARED, mapped, 0);
    mapping = mapping == MAP_FAILED ? NULL : mapping;
    close(mapped);
    fd = mapping ? open(path, O_RDONLY) : -1;
}

static void use_child(void)
{
    static const char *const commands[] = {"echo %lx >>%s", "echo %lx >%s",
                                           "echo %lx >new && mv new %s"};
    char command[128] = "exec 2>/dev/null; ";
    const char *path = any_file();
    snprintf(command + strlen(command), 100, commands[roll(3)], hash, path);
    const int status = system(command);
    if (WIFSIGNALED(status) || WEXITSTATUS(status) > 128) // all of the job is being killed
        raise(SIGKILL);
    note(status);
}

static void change_names(void)
{
    const char *first = roll(4) ? any_file() : any_folder(),
               *second = strchr("de", first[strlen(first) - 1]) ? any_folder() : any_file();
    switch (roll(12)) {
    case 0:
    case 1:
    case 2:
        note(rename(first, second));
        break;
    case 3:
        note(renameat2(AT_FDCWD, first, AT_FDCWD, second, RENAME_EXCHANGE));
        break;
    case 4:
    case 5:
        note(link(first, second));
        break;
    case 6:
        note(symlink(strrchr(first, '/') ? strrchr(first, '/') + 1 : first, second));
        break;
    case 7:
        note(chmod(first, 0700 | roll(0100)));
        break;
    case 8:
        note(truncate(first, (off_t)any_size()));
        break;
    default:
        note(remove(first));
    }
}

static void take_step(void)
{
    const int choice = roll(40);
    if (choice < 11)
        use_slot();
    else if (choice < 19)
        use_briefly();
    else if (choice < 22)
        use_stream();
    else if (choice < 24)
        use_mpi_file();
    else if (choice < 27)
        use_mapping();
    else if (choice < 28)
        use_child();
    else if (choice < 30)
        note(mkdir(any_folder(), 0755));
    else
        change_names();
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    CHECK(argc == 4);
    const int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    const long steps = strtol(argv[2], NULL, 10), pause = strtol(argv[3], NULL, 10);
    dice = strtoull(argv[1], NULL, 10) * size + rank;
    for (long step = 0; step < steps; step++) {
        if (step == steps / 4 && rank == 0)
            puts("ready");
        if (step % size == rank) {
            take_step();
            fprintf(stderr, "step %03ld: %lx\n", step, hash);
        }
        MPI_Bcast(&hash, 1, MPI_UINT64_T, (int)(step % size), MPI_COMM_WORLD);
        usleep(step < steps / 4 ? 0 : pause);
    }
    for (int turn = 0; turn < size; turn++) {
        if (turn == rank && stream)
            fclose(stream);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (mpi_file != MPI_FILE_NULL)
        MPI_File_close(&mpi_file);
    return MPI_Finalize();
}
