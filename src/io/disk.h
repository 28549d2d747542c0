// One rank's descriptor of an open file, and all system calls on it. Private to this folder.
#pragma once

#include "io/file_system.h"
#include "io/run_list.h"
#include "object/error.h"

// The method by which many small, nearby runs are written in one operation.
enum coalescing {
    COALESCE_NEVER,
    COALESCE_BY_MAPPING, // mmap, if the file system suits it; leaves the gaps untouched
    COALESCE_BY_SIEVING, // read-modify-write, so every write must hold a lock
};

struct disk {
    int descriptor; // -1 while it is closed
    char *path;
    enum coalescing coalescing;
    bool readable, is_regular;
    bool others_may_write; // other hosts may write to the file while this one does
    int64_t block_size;
    _Atomic enum file_system_kind kind; // read it with disk_kind
    _Atomic uint32_t configured_at;     // the restart_count at which `kind` was found
    _Atomic bool unsynced;
    struct lock lock; // fcntl locks do not exclude other threads that use this descriptor
};

// Sets and returns the MPI error for an errno, as "cannot ACTION PATH: REASON".
int error_from_system(int errno_value, const char *action, const char *path);

// Strips a file system prefix, such as "nfs:", from a file name.
const char *disk_path_of(const char *filename);

struct disk_options {
    int amode;
    bool is_rank_0;           // rank 0 opens first, and alone applies MPI_MODE_CREATE and EXCL
    bool on_one_host;         // all ranks that open the file are on this host
    int permissions;          // of a new file
    struct striping striping; // of a new file
};

int disk_open(struct disk *disk, const char *path, const struct disk_options *options);
int disk_close(struct disk *disk);
int disk_sync(struct disk *disk);
int disk_size(struct disk *disk, int64_t *size);
int disk_resize(struct disk *disk, int64_t size);
int disk_reserve(struct disk *disk, int64_t size);

// Finds the kind of file system, and turns direct I/O on or off to suit it.
void disk_configure(struct disk *disk);
// Returns the kind. After a restart, which may have moved the file, it calls disk_configure first.
enum file_system_kind disk_kind(struct disk *disk);
// Call this when a read or write fails with EINVAL: it may succeed through the page cache.
void disk_disable_direct_io(struct disk *disk);
// Whether this host's caches can lag behind what other hosts do.
bool disk_may_be_stale(struct disk *disk);
// These drop what this host has cached: the file's size, or both its size and its data.
void disk_refresh_size(struct disk *disk);
void disk_refresh(struct disk *disk);

// Whether every write must lie between disk_lock and disk_unlock.
bool disk_writes_need_lock(struct disk *disk);
// Takes an fcntl lock: exclusive for writing, shared for reading. Do not wait or run the program's
// code while holding it, so that no rank is delayed for long and no checkpoint finds it held.
int disk_lock(struct disk *disk, int64_t start, int64_t end, bool writing, bool for_atomicity);
// `error` is the result of the access. Returns it, or if it is success, the result of unlocking.
int disk_unlock(struct disk *disk, bool writing, int error);

// A probe lock is a numbered lock beyond all data. It tests whether other ranks see our locks.
bool disk_set_probe_lock(struct disk *disk, uint64_t number, bool present);
bool disk_sees_probe_lock(struct disk *disk, uint64_t number);

// Reads the image's range of the file. If the file ends sooner, image->end is lowered to match.
int disk_read_image(struct disk *disk, struct image *image);
// Allocates the first `size` bytes of the file by writing them. Existing contents are kept.
int disk_fill(struct disk *disk, int64_t size);
// Transfer the runs of `list` to or from `packed`. A read stops at the end of the file, and sets
// `got` to the bytes read. `scratch` is working memory that the caller frees.
int disk_read(struct disk *disk, const struct run_list *list, char *packed,
              struct io_buffer *scratch, int64_t *got);
int disk_write(struct disk *disk, const struct run_list *list, const char *packed,
               struct io_buffer *scratch);
