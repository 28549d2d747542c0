// Takes fcntl locks, and keeps this host's cache from hiding or undoing what other hosts write.
//
// A client of NFS writes back whole pages, with stale bytes around the new ones, and trusts what it
// has cached for up to a minute. Direct I/O sends exactly the bytes given, at any alignment, and
// needs no lock, so it also works on a mount that has none.
#include "common/log.h"
#include "common/pin.h"
#include "io/disk.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_direct(const struct disk *disk)
{
    const int flags = fcntl(disk->descriptor, F_GETFL);
    return flags >= 0 && flags & O_DIRECT;
}

// Returns false if the file system refuses.
static bool set_direct(const struct disk *disk, bool wanted)
{
    return is_direct(disk) == wanted ||
           TEMP_FAILURE_RETRY(fcntl(disk->descriptor, F_SETFL, wanted ? O_DIRECT : 0)) == 0;
}

void disk_configure(struct disk *disk)
{
    const uint32_t restarts = load_relaxed(&restart_count);
    const struct file_system system = file_system_of(disk->descriptor);
    enum file_system_kind kind = disk->is_regular ? system.kind : FILE_SYSTEM_LOCAL;
    const bool bypasses_cache =
        disk->others_may_write && (kind == FILE_SYSTEM_NFS || kind == FILE_SYSTEM_UNKNOWN);
    if (!set_direct(disk, bypasses_cache))
        kind = FILE_SYSTEM_UNKNOWN;
    store_relaxed(&disk->kind, kind);
    store_release(&disk->configured_at, restarts); // pairs with the acquire in disk_kind
    const bool maps = disk->coalescing == COALESCE_BY_MAPPING && kind == FILE_SYSTEM_MAPPABLE;
    log_debug("file \"%s\": file system %s (%#x), %s, %s, small writes %s", disk->path, system.name,
              system.magic, is_direct(disk) ? "direct I/O" : "page cache",
              disk_writes_need_lock(disk) ? "writes take locks" : "writes take no locks",
              disk->coalescing == COALESCE_BY_SIEVING ? "sieved"
              : maps                                  ? "mapped"
                                                      : "separate");
}

enum file_system_kind disk_kind(struct disk *disk)
{
    if (unlikely(load_acquire(&disk->configured_at) != load_relaxed(&restart_count)))
        disk_configure(disk);
    return load_relaxed(&disk->kind);
}

void disk_disable_direct_io(struct disk *disk)
{
    if (disk_kind(disk) == FILE_SYSTEM_UNKNOWN && set_direct(disk, false))
        disk_refresh(disk);
}

bool disk_may_be_stale(struct disk *disk)
{
    const enum file_system_kind kind = disk_kind(disk);
    return kind == FILE_SYSTEM_NFS || kind == FILE_SYSTEM_UNKNOWN;
}

void disk_refresh_size(struct disk *disk)
{
    struct statx stats;
    if (disk_may_be_stale(disk))
        statx(disk->descriptor, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &stats);
}

// Timestamps may be too coarse to show a change, so the cached pages are always dropped.
void disk_refresh(struct disk *disk)
{
    disk_refresh_size(disk);
    if (disk_may_be_stale(disk))
        posix_fadvise(disk->descriptor, 0, 0, POSIX_FADV_DONTNEED);
}

// On an unknown file system, each write takes a lock and is flushed. Direct I/O is not enough
// there: the file system may ignore it, or refuse it for some writes.
static bool guards_writes(struct disk *disk)
{
    return disk->others_may_write && disk_kind(disk) == FILE_SYSTEM_UNKNOWN;
}

bool disk_writes_need_lock(struct disk *disk)
{
    return disk->coalescing == COALESCE_BY_SIEVING || guards_writes(disk);
}

static int set_lock(const struct disk *disk, int command, short type, int64_t start, int64_t length)
{
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
    return TEMP_FAILURE_RETRY(fcntl(disk->descriptor, command, &range)) == 0 ? 0 : errno;
}

int disk_lock(struct disk *disk, int64_t start, int64_t end, bool writing, bool for_atomicity)
{
    assert(0 <= start && start < end); // to fcntl, a length of 0 means the rest of the file
    const bool guards = guards_writes(disk);
    if (guards) { // a cache writes whole blocks back
        start -= start % disk->block_size;
        end +=
            min64((disk->block_size - end % disk->block_size) % disk->block_size, INT64_MAX - end);
    }
    lock_acquire(&disk->lock);
    const int errno_value =
        set_lock(disk, F_OFD_SETLKW, writing ? F_WRLCK : F_RDLCK, start, end - start);
    // Some file systems have no locks, so go on without one unless correctness depends on it.
    if (errno_value && (for_atomicity || disk->coalescing == COALESCE_BY_SIEVING)) {
        lock_release(&disk->lock);
        return error_from_system(errno_value, "take the lock that atomic mode or sieving needs on",
                                 disk->path);
    }
    if (guards)
        disk_refresh(disk);
    return MPI_SUCCESS;
}

// Other hosts only have to see the data, so this need not wait for the server's disk.
static int write_back(const struct disk *disk)
{
    const unsigned all =
        SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
    if (TEMP_FAILURE_RETRY(sync_file_range(disk->descriptor, 0, 0, all)) == 0 ||
        (errno == ENOSYS && TEMP_FAILURE_RETRY(fdatasync(disk->descriptor)) == 0))
        return MPI_SUCCESS;
    return error_from_system(errno, "write", disk->path);
}

int disk_unlock(struct disk *disk, bool writing, int error)
{
    if (writing && !error && guards_writes(disk))
        error = write_back(disk);
    set_lock(disk, F_OFD_SETLK, F_UNLCK, 0, 0);
    lock_release(&disk->lock);
    return error;
}

// Probe locks lie above 2^62, which no access reaches.
static int64_t probe_lock_offset(uint64_t number)
{
    return (INT64_C(1) << 62) + 1 + (int64_t)(number % (UINT64_C(1) << 61));
}

bool disk_set_probe_lock(struct disk *disk, uint64_t number, bool present)
{
    const short type = (short)(!present ? F_UNLCK : disk->readable ? F_RDLCK : F_WRLCK);
    return set_lock(disk, F_OFD_SETLK, type, probe_lock_offset(number), 1) == 0;
}

bool disk_sees_probe_lock(struct disk *disk, uint64_t number)
{
    struct flock range = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = probe_lock_offset(number), .l_len = 1};
    return TEMP_FAILURE_RETRY(fcntl(disk->descriptor, F_OFD_GETLK, &range)) == 0 &&
           range.l_type != F_UNLCK && range.l_start == probe_lock_offset(number);
}
