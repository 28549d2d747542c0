// Describes the held processes of a cut in a manifest, and finds the pages to save.
#pragma once

#include "base/compiler.h"
#include "cut.h"
#include "pages.h"

// What is known of a saved_file only while it is being saved.
struct file_origin {
    int fd;                   // our own descriptor of it; -1 if it is only mapped
    int contents;             // what to store, as it was at the cut; -1 for nothing
    uint64_t mapped_to_write; // the largest such mapping, in bytes
    bool is_read, is_written; // the ends of a pipe
    const char *holder;       // the name of a rank that has it
};

struct capture {
    const struct cut *cut;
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
void capture_check_pipes(struct capture *capture);

// The index of a file, which is added if it is new.
uint64_t capture_file(struct capture *capture, enum file_kind kind, uint64_t inode,
                      const char *name);
// -1 if it is not there.
int64_t capture_find_file(const struct capture *capture, uint64_t inode, const char *name);
// Whether that name, from /proc, still leads to a file.
bool is_named(const char *name);

// Registers, signals, timers and the rest of what the kernel keeps.
void capture_process(struct capture *capture, uint32_t process);

// Looks again at the files that are being written, which other nodes' ranks may have changed.
void capture_measure_files(struct capture *capture);
// Sets aside the contents of shared memory and of small files, if the job is about to go on.
void capture_contents(struct capture *capture, bool job_goes_on);
// Syncs the files that are too large to store, and lists the pages of the others.
void capture_file_pages(const struct capture *capture, source_list *sources);

// Makes a held copy of a process, with which it shares its pages until it writes them. False if the
// system will not.
bool capture_snapshot(const struct capture *capture, uint32_t process, struct tracee *snapshot);

// Lists the pages of a process's private memory, as `holder` has them.
void capture_private_pages(const struct capture *capture, uint32_t process,
                           const struct tracee *holder, source_list *sources);
