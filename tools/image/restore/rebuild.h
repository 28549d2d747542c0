// The steps that turn a blank process into a saved one, in the order in which they are called.
#pragma once

#include "common/anchor.h"
#include "image/arch/tracee.h"
#include "image/store/pages.h"
#include "restore.h"

enum { WORKSPACE = 256 << 10 };

// Whether a saved thread seems to hold a glibc lock that records its owner's thread id.
struct lock_owner {
    uint32_t id;
    _Atomic bool holds_lock;
};

// A process that is being rebuilt.
struct restored_process {
    uint32_t index; // in the manifest
    const struct saved_process *saved;
    struct tracee tracee;
    uint64_t workspace; // a temporary mapping in the process, outside all saved regions
    TABLE_OF(struct lock_owner) owners; // one for each thread
};

struct rebuild {
    struct directory directory, whole; // of this node's part, and of the whole checkpoint
    const struct manifest *manifest;
    struct restored_process *processes; // parallel to the manifest's processes
    int *contents;    // for each file, our descriptor of its stored contents, or -1
    bool *shows_file; // for each region, whether it maps the unchanged original file
};

#define for_each_restored(process, rebuild)                                              \
    for (struct restored_process *process = (rebuild).processes;                         \
         process < (rebuild).processes + (rebuild).manifest->processes.count; process++) \
        if (process->saved)

// Copies a system call's argument to the workspace, over the previous one. Returns its address.
uint64_t workspace_put(const struct restored_process *process, const void *bytes, size_t size);
uint64_t workspace_put_text(const struct restored_process *process, const char *text);
// Returns the process's new descriptor, or -errno.
long open_in_process(struct restored_process *process, const char *path, int flags);

// Unmaps all memory, moves the vDSO to its saved address, and maps the workspace.
void rebuild_clear(const struct rebuild *rebuild, struct restored_process *process);
void rebuild_map_private(const struct rebuild *rebuild, struct restored_process *process);

// The first verifies all pages, and fills private memory and `contents`. The second fills the
// deleted files, once they have been created. Both return what pages_read does.
char *rebuild_fill(struct rebuild *rebuild);
char *rebuild_fill_deleted(struct rebuild *rebuild);

// For a checkpoint without a journal: rolls back the files that the job had open for writing.
void rebuild_written_files(const struct rebuild *rebuild);
// Creates the pipes and the deleted files. This is collective over the nodes.
void rebuild_files(struct rebuild *rebuild, int recorder);
// Returns the process's new descriptor, or calls give_up.
long rebuild_open_file(const struct rebuild *rebuild, struct restored_process *process,
                       uint64_t file, int flags);

void rebuild_map_shared(const struct rebuild *rebuild, struct restored_process *process);
void rebuild_add_threads(struct restored_process *process);
void rebuild_descriptors(const struct rebuild *rebuild, struct restored_process *process);
void rebuild_threads(const struct rebuild *rebuild, struct restored_process *process,
                     const struct restart_info *info);

// Marks the threads that seem to own a lock in these pages of the process.
void find_lock_owners(const struct restored_process *process, const char *pages, size_t count);
