// The kind of file system that a file is on, and how it spreads the file over its servers.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum file_system_kind {
    FILE_SYSTEM_UNKNOWN,  // nothing is assumed of its caches, its locks or its direct I/O
    FILE_SYSTEM_MAPPABLE, // local, and a store through a mapping costs little
    FILE_SYSTEM_LOCAL,    // one host, and so one cache
    FILE_SYSTEM_COHERENT, // it keeps the caches of its hosts in step, as POSIX asks
    FILE_SYSTEM_NFS,
};

// A part that is not known, or not asked for, is 0.
struct striping {
    int64_t unit; // bytes that lie together on one server
    int factor;   // servers
};

enum file_system_kind file_system_kind_of(int descriptor);
struct striping file_system_striping_of(int descriptor);

// Whether a new file of this path would be on Lustre.
bool file_system_is_lustre_at(const char *path);

// Makes this host forget what it has cached about the names in a path. Keeps errno.
void file_system_refresh_names(const char *path);
