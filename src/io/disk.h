// One rank's descriptor of a file: all the system calls, and the gathering of small runs.
#pragma once

#include "io/run_list.h"
#include "object/error.h"

// How many small runs become one write.
enum gathering {
    GATHER_NEVER,
    GATHER_BY_MAPPING, // store into the file's pages, which leaves the bytes between untouched
    GATHER_BY_SIEVING, // read, change and write back; so every write must hold the lock
};

struct disk {
    int descriptor; // -1 while it is closed
    char *path;
    enum gathering gathering;
    bool readable;
    _Atomic bool unsynced;
    struct lock lock; // the system's locks do not keep our own threads apart
};

// The error for what the system said when we tried to do something to a path.
int error_from_system(int number, const char *action, const char *path);

// The path that a file name stands for.
const char *disk_path_of(const char *filename);

// Only with `first` is the file created, or its existence an error.
int disk_open(struct disk *disk, const char *path, int amode, int permissions, bool first);
int disk_close(struct disk *disk);
int disk_sync(struct disk *disk);
int disk_size(const struct disk *disk, int64_t *size);
int disk_resize(struct disk *disk, int64_t size);
int disk_reserve(struct disk *disk, int64_t size);

// Keeps all other lockers out of a range, or only writers. Do not wait or run the program's code
// before unlocking: so nobody is held up for long, and no checkpoint finds a lock held.
int disk_lock(struct disk *disk, int64_t start, int64_t end, bool writing);
void disk_unlock(struct disk *disk);

// Fills an image; its end moves down to that of the file.
int disk_read_image(struct disk *disk, struct image *image);
// Reading stops at the end of the file. `spare` is for their own use.
int disk_read(struct disk *disk, const struct run_list *list, char *packed, struct room *spare,
              int64_t *got);
int disk_write(struct disk *disk, const struct run_list *list, const char *packed,
               struct room *spare);
