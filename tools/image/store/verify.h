// Checks a whole checkpoint, with the parts of all its nodes, and the input files that it needs.
#pragma once

#include "directory.h"

struct summary {
    int64_t time; // 0 if the manifest cannot be read
    int ranks;
    uint64_t bytes, new_bytes;
    char program[64];
};

// Returns NULL if all of a checkpoint is intact, or else an allocated sentence on the faulty file.
char *checkpoint_verify(struct directory directory, uint64_t number, struct summary *summary);

// Loads one node's part, with the same result. The caller frees the part even after an error.
char *checkpoint_load_part(struct directory directory, uint64_t number, int index,
                           struct directory *part, struct manifest *manifest);

// Calls give_up about a damaged checkpoint, and suggests the newest intact one before it.
_Noreturn void checkpoint_refuse(struct directory directory, uint64_t number, const char *problem);

// Returns zeros if the file is too large to hash, or does not have that stamp.
struct digest digest_of_input(const char *path, struct file_stamp stamp);

// Checks a file that the job had open. Returns NULL, or an allocated sentence on what has changed.
char *verify_open_file(const struct manifest *manifest, size_t file);
