// The steps of a restore, in their order.
#pragma once

#include "common/anchor.h"
#include "pages.h"
#include "restore.h"
#include "tracee.h"

enum { WORKSPACE = 256 << 10 };

// Whether a saved thread seems to hold a lock that records its owner's id.
struct lock_owner {
    uint32_t id;
    _Atomic bool holds_lock;
};

// A process that is being rebuilt.
struct patient {
    uint32_t index; // in the manifest
    const struct saved_process *saved;
    struct tracee tracee;
    uint64_t workspace;                 // a mapping of ours, clear of all of its own
    TABLE_OF(struct lock_owner) owners; // one for each thread
};

struct rebuild {
    struct directory directory, whole; // of this node's pages, and of the checkpoint
    const struct manifest *manifest;
    struct patient *patients; // beside the manifest's processes
    int *contents;            // beside its files: our descriptor of each that is stored, or -1
    bool *shows_file;         // beside its regions: it is a mapping of the unchanged file
};

#define for_each_patient(patient, rebuild)                                              \
    for (struct patient *patient = (rebuild).patients;                                  \
         patient < (rebuild).patients + (rebuild).manifest->processes.count; patient++) \
        if (patient->saved)

// Copies an argument of a system call to the workspace, and returns its address there. It lasts
// until the next.
uint64_t patient_put(const struct patient *patient, const void *bytes, size_t size);
uint64_t patient_put_text(const struct patient *patient, const char *text);
// Returns the patient's new descriptor, or -errno.
long patient_open(struct patient *patient, const char *path, int flags);

// Leaves the patient with nothing but the workspace and the kernel's mappings, in their old places.
void rebuild_clear(const struct rebuild *rebuild, struct patient *patient);
void rebuild_map_private(const struct rebuild *rebuild, struct patient *patient);

// Verifies all pages, and fills private memory and `contents`, but for the deleted files. Returns
// as pages_read does.
char *rebuild_fill(struct rebuild *rebuild);
char *rebuild_fill_deleted(struct rebuild *rebuild);

// For a checkpoint with no journal: takes the files that the job was writing back to how they were.
void rebuild_written_files(const struct rebuild *rebuild);
// Makes the pipes and the deleted files. All nodes call it together.
void rebuild_files(struct rebuild *rebuild, int recorder);
// Returns the patient's new descriptor, or gives up.
long rebuild_open_file(const struct rebuild *rebuild, struct patient *patient, uint64_t file,
                       int flags);

void rebuild_map_shared(const struct rebuild *rebuild, struct patient *patient);
void rebuild_add_threads(struct patient *patient);
void rebuild_descriptors(const struct rebuild *rebuild, struct patient *patient);
void rebuild_threads(const struct rebuild *rebuild, struct patient *patient,
                     const struct restart_news *news);

// Marks the threads that own a lock in these pages of the patient's.
void find_lock_owners(const struct patient *patient, const char *pages, size_t count);
