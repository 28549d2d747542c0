// Describes the held processes of a cut in a manifest, and finds the pages to save.
#pragma once

#include "common/compiler.h"
#include "cut.h"
#include "pages.h"

#include <sys/stat.h>

// What is known of a saved_file only while it is being saved.
struct file_origin {
    int fd;                   // our own descriptor of it; -1 if it is only mapped
    int contents;             // what to store, as it was at the cut; -1 for nothing
    uint64_t mapped_to_write; // the largest such mapping, in bytes
    bool is_read, is_written; // the ends of a pipe
    const char *holder;       // the name of a rank that has it
    bool is_on_shared_volume; // as far as is known
    bool has_unknown_name;    // it counts as deleted, but has a link somewhere
    uint64_t device;          // 0 if it is not known
};

struct capture {
    const struct cut *cut;
    const struct save_order *order;
    struct manifest manifest;
    TABLE_OF(struct file_origin) origins; // beside the manifest's files
    char obstacle[512];                   // the first thing found that cannot be saved
};

void capture_obstacle(struct capture *capture, const char *holder, const char *pattern, ...)
    printf_like(3, 4);

// These change nothing, and may find obstacles. All descriptors come before any regions.
void capture_descriptors(struct capture *capture, uint32_t process);
void capture_regions(struct capture *capture, uint32_t process);
void capture_check_process(struct capture *capture, uint32_t process);
void capture_check_files(struct capture *capture);
// This one needs no hold.
void capture_check_sockets(struct capture *capture, uint32_t process);

// The index of a file, which is added if it is new.
uint64_t capture_file(struct capture *capture, enum file_kind kind, uint64_t inode,
                      const char *name);
// -1 if it is not there.
int64_t capture_find_file(const struct capture *capture, uint64_t inode, const char *name);
// The same for a regular file or a folder, which may have been deleted or belong to the kernel.
// `name` is what /proc calls it. Without `status`, as for a mapping, only `inode` is known. Returns
// -1 after noting an obstacle.
int64_t capture_path(struct capture *capture, const char *holder, const char *name, uint64_t inode,
                     const struct stat *status);

// Registers, signals, timers and the rest of what the kernel keeps.
void capture_process(struct capture *capture, uint32_t process);

// Notes the size and time of each file with a name. A network file system first sends what is
// cached.
void capture_measure_files(struct capture *capture);
// Sets aside the contents of shared memory and of deleted files, if the job is about to go on.
void capture_contents(struct capture *capture, bool job_goes_on);
// Lists the pages of the files that are stored, and takes the digests of small inputs.
void capture_file_pages(struct capture *capture, source_list *sources);
// Drops what was set aside, and waits until all that the job has written is on disk.
void capture_sync_files(struct capture *capture);

// Makes a held copy of a process, with which it shares its pages until it writes them. False if the
// system will not.
bool capture_snapshot(const struct capture *capture, uint32_t process, struct tracee *snapshot);

// Lists the pages of a process's private memory, as `holder` has them.
void capture_private_pages(const struct capture *capture, uint32_t process,
                           const struct tracee *holder, source_list *sources);
