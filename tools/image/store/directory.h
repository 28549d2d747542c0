// A directory of checkpoints. Checkpoint 7 is the file 000007.manifest, and exists from the moment
// that this file has its name. The pages that were new in it are in its pack, 000007.pages. For a
// job of several nodes, each node first writes its own such files (its part) in node-0, node-1...
#pragma once

#include "manifest.h"

enum { DEFAULT_KEEP = 2 };

#define MANIFEST_SUFFIX "manifest"
#define PACK_SUFFIX "pages"
#define JOURNAL_PREFIX "journal-"
#define SET_ASIDE_FOLDER "set-aside"

struct directory {
    int fd;
    const char *path; // for messages
};

// Both call give_up on failure. The second creates the directory and its parents if needed.
struct directory directory_open(const char *path);
struct directory directory_create(const char *path);

// The folder of one node's parts. If part_open fails, the descriptor is -1 and errno is set.
struct directory part_open(struct directory directory, int index);
struct directory part_create(struct directory directory, int index);
void part_close(struct directory part);

// One process may write, or any number read. The lock lasts until this process ends.
void directory_lock(struct directory directory, bool to_write);

// Returns a name such as "000007.pages", which is valid until the thread's next call.
const char *entry_name(uint64_t number, const char *suffix);

// Whether that is the name of something that Lucid keeps in such a directory.
bool is_checkpoint_entry(const char *name);

// Returns the checkpoints' numbers, the newest first and ending with 0. The caller frees them.
uint64_t *directory_list(struct directory directory);
uint64_t directory_next_number(struct directory directory);

// Returns NULL, or an error that names the faulty file and is valid until the next call.
const char *directory_load(struct directory directory, uint64_t number, struct manifest *manifest);

// The oldest segment of the job's journal that a checkpoint here needs, or INT64_MAX if none.
int64_t directory_first_segment(struct directory directory, uint64_t lineage);

// Writes and syncs the manifest, which makes the checkpoint exist. Returns the manifest's size.
uint64_t directory_commit(struct directory directory, const struct manifest *manifest);

// Removes all but the newest `keep` checkpoints of one job, and whatever no checkpoint needs.
void directory_prune(struct directory directory, uint64_t lineage, int keep);
// Removes a node's parts of checkpoints that were never committed or have been removed.
void part_prune(struct directory directory, struct directory part);
