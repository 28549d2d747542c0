// One rank's descriptor of a file: all the system calls, and the gathering of small runs.
#pragma once

#include "io/file_system.h"
#include "io/run_list.h"
#include "object/error.h"

// How many small runs become one write.
enum gathering {
    GATHER_NEVER,
    GATHER_BY_MAPPING, // where the file system allows it; the bytes between are left untouched
    GATHER_BY_SIEVING, // read, change and write back; so every write must hold the lock
};

struct disk {
    int descriptor; // -1 while it is closed
    char *path;
    enum gathering gathering;
    bool readable, is_regular;
    bool others_may_write; // other hosts, while this one writes too
    int64_t block_size;
    _Atomic enum file_system_kind kind; // read it with disk_kind
    _Atomic uint32_t adapted_at;        // the restart_count for which that holds
    _Atomic bool unsynced;
    struct lock lock; // the system's locks do not keep our own threads apart
};

// The error for what the system said when we tried to do something to a path.
int error_from_system(int number, const char *action, const char *path);

// The path that a file name stands for.
const char *disk_path_of(const char *filename);

struct disk_options {
    int amode;
    bool is_first;            // only then is the file created, or its existence an error
    bool on_one_host;         // all ranks that open it are
    int permissions;          // of a new file,
    struct striping striping; // and its layout
};

int disk_open(struct disk *disk, const char *path, const struct disk_options *options);
int disk_close(struct disk *disk);
int disk_sync(struct disk *disk);
int disk_size(struct disk *disk, int64_t *size);
int disk_resize(struct disk *disk, int64_t size);
int disk_reserve(struct disk *disk, int64_t size);

// Finds the kind of file system, and sets the descriptor up for it.
void disk_adapt(struct disk *disk);
// Adapts anew after a restart, which may find the file on another file system.
enum file_system_kind disk_kind(struct disk *disk);
// For a read or write that failed with EINVAL, and may succeed through the cache.
void disk_give_up_direct(struct disk *disk);
// Whether this host's caches can lag behind what other hosts do.
bool disk_may_be_stale(struct disk *disk);
// Forget what this host has cached of the file's size, or of all of it.
void disk_refresh_size(struct disk *disk);
void disk_refresh(struct disk *disk);

// Whether every write must lie between disk_lock and disk_unlock.
bool disk_writes_need_lock(struct disk *disk);
// Keeps all other lockers out of a range, or only writers. Do not wait or run the program's code
// before unlocking: so nobody is held up for long, and no checkpoint finds a lock held.
int disk_lock(struct disk *disk, int64_t start, int64_t end, bool writing, bool for_atomicity);
// Takes the outcome of the access, and returns it or else its own.
int disk_unlock(struct disk *disk, bool writing, int error);

// A mark is a numbered lock beyond all data, which shows how far the system's locks reach.
bool disk_set_mark(struct disk *disk, uint64_t number, bool present);
bool disk_sees_mark(struct disk *disk, uint64_t number);

// Fills an image; its end moves down to that of the file.
int disk_read_image(struct disk *disk, struct image *image);
// Gives space to the start of the file by writing it, with its contents kept.
int disk_fill(struct disk *disk, int64_t size);
// Reading stops at the end of the file. `spare` is for their own use.
int disk_read(struct disk *disk, const struct run_list *list, char *packed, struct room *spare,
              int64_t *got);
int disk_write(struct disk *disk, const struct run_list *list, const char *packed,
               struct room *spare);
