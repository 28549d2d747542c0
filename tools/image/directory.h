// A directory of checkpoints. Number 7 is 000007.manifest, and the pages that were new then are
// 000007.pages. A checkpoint exists from the moment that its manifest has that name.
// If several nodes saved it, the folders node-0, node-1... first got their parts, in the same way.
#pragma once

#include "manifest.h"

enum { DEFAULT_KEEP = 2 };

#define MANIFEST_SUFFIX "manifest"
#define PACK_SUFFIX "pages"

struct directory {
    int fd;
    const char *path; // for messages
};

// Both give up if they cannot. The second makes it, with its parents, if it is missing.
struct directory directory_open(const char *path);
struct directory directory_create(const char *path);

// The folder of one node's parts. If it cannot be opened its descriptor is -1, and errno says why.
struct directory part_open(struct directory directory, int index);
struct directory part_create(struct directory directory, int index);
void part_close(struct directory part);

// One process may write, or any number read. The lock lasts until this process ends.
void directory_lock(struct directory directory, bool to_write);

// The text lasts until the thread's next call.
const char *entry_name(uint64_t number, const char *suffix);

// Whether that is the name of something that Lucid keeps in such a directory.
bool is_checkpoint_entry(const char *name);

// The numbers of the checkpoints, the newest first, and then 0. The caller frees them.
uint64_t *directory_list(struct directory directory);
uint64_t directory_next_number(struct directory directory);

// Returns NULL, or a sentence that names the file at fault and lasts until the next call.
const char *directory_load(struct directory directory, uint64_t number, struct manifest *manifest);

// The oldest segment of that job's journal that a manifest here needs; UINT64_MAX if there is none.
uint64_t directory_first_segment(struct directory directory, uint64_t lineage);

// Makes the checkpoint exist, durably. Returns the size of the manifest.
uint64_t directory_commit(struct directory directory, const struct manifest *manifest);

// Removes all but the newest `keep` checkpoints of one job, and whatever no checkpoint needs.
void directory_prune(struct directory directory, uint64_t lineage, int keep);
// Removes the parts of checkpoints that `directory` does not have.
void part_prune(struct directory directory, struct directory part);
