// The kind of a file's file system, and the file's striping. Private to this folder.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum file_system_kind {
    FILE_SYSTEM_UNKNOWN,  // nothing is assumed about its caches, locks or direct I/O
    FILE_SYSTEM_MAPPABLE, // local, and writing through mmap is cheap
    FILE_SYSTEM_LOCAL,    // used by one host only, so there is one cache
    FILE_SYSTEM_COHERENT, // shared, and keeps its hosts' caches coherent as POSIX requires
    FILE_SYSTEM_NFS,
};

struct file_system {
    const char *name;
    uint32_t magic;
    enum file_system_kind kind;
};

// A field is 0 if it is unknown or was not requested.
struct striping {
    int64_t unit; // consecutive bytes on one server
    int factor;   // the number of servers
};

struct file_system file_system_of(int descriptor);
struct striping file_system_striping_of(int descriptor);

// Whether a file created at this path would be on Lustre.
bool file_system_is_lustre_at(const char *path);

// Drops this host's cached lookups of the names in a path. Preserves errno.
void file_system_refresh_names(const char *path);
