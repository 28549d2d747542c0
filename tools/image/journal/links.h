// Looks for another name of a file. No system call lists them, so this searches the folders around
// a name that the file once had, the nearest first, and only up to a limit.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct link_search {
    uint64_t inode, identity; // one of these is 0
    // May be NULL. Says which names will not do.
    bool (*is_unfit)(const void *context, const char *path);
    const void *context;
};

// NULL if it finds none. The caller frees the path.
char *find_link(const char *old_name, struct link_search search);

// Whether NFS has given the file this name, because it was deleted while it was open.
bool is_silly_name(const char *path);
