// Opens, sizes and closes a file, and turns the system's errors into MPI's.
#include "io/disk.h"

#include "io/lustre.h"
#include "mpit/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int class_of(int errno_value)
{
    switch (errno_value) {
    case ENOENT:
        return MPI_ERR_NO_SUCH_FILE;
    case EEXIST:
        return MPI_ERR_FILE_EXISTS;
    case EACCES:
    case EPERM:
        return MPI_ERR_ACCESS;
    case EROFS:
        return MPI_ERR_READ_ONLY;
    case ENOSPC:
        return MPI_ERR_NO_SPACE;
    case EDQUOT:
        return MPI_ERR_QUOTA;
    case EBUSY:
    case ETXTBSY:
        return MPI_ERR_FILE_IN_USE;
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR:
        return MPI_ERR_BAD_FILE;
    case ENOMEM:
        return MPI_ERR_NO_MEM;
    default:
        return MPI_ERR_IO;
    }
}

int error_from_system(int errno_value, const char *action, const char *path)
{
    // A long path is cut at the front, so that the reason still fits in the message.
    enum { LONGEST_SHOWN = 280 };
    const int64_t cut = max64(0, (int64_t)strlen(path) - LONGEST_SHOWN);
    char reason[64];
    return error_set(class_of(errno_value), "cannot %s \"%s%s\": %s", action, cut ? "..." : "",
                     path + cut, strerror_r(errno_value, reason, sizeof reason));
}

// Other MPI libraries need a prefix that names the file system, so programs may give one.
const char *disk_path_of(const char *filename)
{
    static const char prefixes[][8] = {"ufs:", "nfs:", "xfs:", "lustre:", "gpfs:", "panfs:"};
    for (size_t i = 0; i < length_of(prefixes); i++)
        if (strncmp(filename, prefixes[i], strlen(prefixes[i])) == 0)
            return filename + strlen(prefixes[i]);
    return filename;
}

static enum coalescing choose_coalescing(const struct disk *disk)
{
    const enum file_strided_writes_choice choice = setting(file_strided_writes);
    if (!disk->readable || !disk->is_regular || choice == STRIDED_SEPARATE)
        return COALESCE_NEVER;
    return choice == STRIDED_SIEVE ? COALESCE_BY_SIEVING : COALESCE_BY_MAPPING;
}

// Retries with refreshed caches: another host may have just made the file or its directory.
static int open_with_refresh(const char *path, int flags, int permissions)
{
    const int descriptor = TEMP_FAILURE_RETRY(open(path, flags, permissions));
    if (descriptor >= 0 || (errno != ENOENT && errno != ESTALE))
        return descriptor;
    file_system_refresh_names(path);
    return TEMP_FAILURE_RETRY(open(path, flags, permissions));
}

// Coalesced writes also read the file, so ask for read access even with MPI_MODE_WRONLY.
static int open_descriptor(struct disk *disk, int amode, int flags, int permissions)
{
    const int wanted = amode & MPI_MODE_RDONLY ? O_RDONLY : O_RDWR;
    flags |= O_CLOEXEC | O_NOCTTY;
    disk->descriptor = open_with_refresh(disk->path, flags | wanted, permissions);
    disk->readable = disk->descriptor >= 0;
    if (disk->descriptor < 0 && errno == EACCES && amode & MPI_MODE_WRONLY)
        disk->descriptor = open_with_refresh(disk->path, flags | O_WRONLY, permissions);
    return disk->descriptor < 0 ? error_from_system(errno, "open", disk->path) : MPI_SUCCESS;
}

static int create(struct disk *disk, const struct disk_options *options)
{
    const int amode = options->amode, flags = amode & MPI_MODE_EXCL ? O_CREAT | O_EXCL : O_CREAT;
    const struct striping striping = options->striping;
    if (!(striping.unit || striping.factor) || !file_system_is_lustre_at(disk->path))
        return open_descriptor(disk, amode, flags, options->permissions);
    TRY(open_descriptor(disk, amode, flags | LUSTRE_DELAY_LAYOUT, options->permissions));
    if (lustre_set_striping(disk->descriptor, striping))
        return MPI_SUCCESS;
    // A plain open gives the file the default layout.
    TRY(disk_close(disk));
    return open_descriptor(disk, amode, 0, 0);
}

// Moves the descriptor's unused position far past the end of the file. A checkpoint then sees that
// write() cannot overwrite any data, and need not copy a file that only grows.
static void park_position(const struct disk *disk)
{
    const int saved = errno;
    lseek(disk->descriptor, INT64_C(1) << 43, SEEK_SET);
    errno = saved;
}

int disk_open(struct disk *disk, const char *path, const struct disk_options *options)
{
    *disk = (struct disk){.descriptor = -1, .path = strdup(path), .lock = LOCK_INIT(file)};
    if (!disk->path)
        return error_no_memory();
    // Opening a pipe would wait for its other end.
    struct stat stats;
    if (stat(path, &stats) == 0 && (S_ISDIR(stats.st_mode) || S_ISFIFO(stats.st_mode)))
        return error_set(MPI_ERR_BAD_FILE, "cannot open \"%s\": it is a %s, not a file", path,
                         S_ISDIR(stats.st_mode) ? "directory" : "pipe");
    const int amode = options->amode;
    TRY(options->is_rank_0 && amode & MPI_MODE_CREATE ? create(disk, options)
                                                      : open_descriptor(disk, amode, 0, 0));
    if (fstat(disk->descriptor, &stats) != 0)
        return error_from_system(errno, "examine", path);
    disk->is_regular = S_ISREG(stats.st_mode);
    disk->block_size = max64(stats.st_blksize, getpagesize());
    disk->others_may_write =
        !(amode & MPI_MODE_RDONLY) && !(amode & MPI_MODE_UNIQUE_OPEN && options->on_one_host);
    disk->coalescing = choose_coalescing(disk);
    disk_configure(disk);
    disk_refresh(disk);
    park_position(disk);
    return MPI_SUCCESS;
}

int disk_close(struct disk *disk)
{
    const int descriptor = disk->descriptor;
    disk->descriptor = -1;
    if (descriptor < 0 || close(descriptor) == 0 || errno == EINTR)
        return MPI_SUCCESS;
    return error_from_system(errno, "close", disk->path);
}

int disk_sync(struct disk *disk)
{
    WITHOUT_CALL_LOCK();
    // A device that cannot be synchronized gives EINVAL, which is not a failure.
    if (!atomic_exchange(&disk->unsynced, false) ||
        TEMP_FAILURE_RETRY(fdatasync(disk->descriptor)) == 0 || errno == EINVAL)
        return MPI_SUCCESS;
    store_relaxed(&disk->unsynced, true);
    return error_from_system(errno, "synchronize", disk->path);
}

int disk_size(struct disk *disk, int64_t *size)
{
    disk_refresh_size(disk);
    // Unlike fstat, lseek knows the size of a block device.
    *size = lseek(disk->descriptor, 0, SEEK_END);
    park_position(disk);
    return *size < 0 ? error_from_system(errno, "find the size of", disk->path) : MPI_SUCCESS;
}

int disk_resize(struct disk *disk, int64_t size)
{
    store_relaxed(&disk->unsynced, true);
    disk_refresh_size(disk); // NFS skips the call if its cached size is already `size`
    if (TEMP_FAILURE_RETRY(ftruncate(disk->descriptor, size)) == 0)
        return MPI_SUCCESS;
    return error_from_system(errno, "resize", disk->path);
}

int disk_reserve(struct disk *disk, int64_t size)
{
    store_relaxed(&disk->unsynced, true);
    WITHOUT_CALL_LOCK();
    if (!size || TEMP_FAILURE_RETRY(fallocate(disk->descriptor, 0, 0, size)) == 0)
        return MPI_SUCCESS;
    // posix_fallocate would write one byte to each block, and would trust the cached size.
    if (errno == EOPNOTSUPP && disk->is_regular)
        return disk_fill(disk, size);
    return error_from_system(errno, "reserve space for", disk->path);
}
