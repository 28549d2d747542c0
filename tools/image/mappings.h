// The mappings of a process, as /proc lists them.
#pragma once

#include "manifest.h"

#include <sys/types.h>

struct mapping {
    uint64_t start, end, offset, inode;
    uint32_t protection;
    bool shared;
    const char *name; // "" if it has none
    // Only with details.
    uint32_t flags; // of enum region_flag
    bool is_device;
};

struct mappings {
    TABLE_OF(struct mapping) list;
    char *text;
};

// Details take time in proportion to the process's memory.
struct mappings mappings_read(pid_t pid, bool with_details);
void mappings_free(struct mappings *mappings);

// Whether it is the vDSO or its data, which the kernel lets a process move but not make.
bool mapping_is_kernels(const struct mapping *mapping);
