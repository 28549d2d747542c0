// Searches for another hard link to a file. No system call lists links, so this searches a limited
// number of entries in the folders around a former name of the file, the nearest first.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct link_search {
    uint64_t inode, identity; // one of these is 0
    // Rejects names. It may be NULL.
    bool (*is_unfit)(const void *context, const char *path);
    const void *context;
};

// NULL if it finds none. The caller frees the path.
char *find_link(const char *old_name, struct link_search search);
// The same, but searches all that is in the folder, and nothing else.
char *find_link_below(const char *folder, uint64_t inode);

// Whether the name is from an NFS "silly rename" of a file that was deleted while open.
bool is_silly_name(const char *path);
