// Checks a whole checkpoint, with the parts of all its nodes.
#pragma once

#include "directory.h"

struct summary {
    int64_t time; // 0 if the manifest cannot be read
    int ranks;
    uint64_t bytes, new_bytes;
    char program[64];
};

// Whether all of it is there and unchanged. Returns NULL, or an allocated sentence that names the
// file at fault.
char *checkpoint_verify(struct directory directory, uint64_t number, struct summary *summary);

// Opens and reads one node's part of it. Returns as above; the caller frees the part all the same.
char *checkpoint_load_part(struct directory directory, uint64_t number, int index,
                           struct directory *part, struct manifest *manifest);

// Gives up over a damaged checkpoint, and offers the newest whole one before it.
_Noreturn void checkpoint_refuse(struct directory directory, uint64_t number, const char *problem);
