// Inspects the memory, descriptors and paths of the caller: a thread that waits in a filtered call.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

struct caller {
    pid_t thread;
    // /proc/PID/mem of the last caller stays open, since most calls come from one thread.
    pid_t memory_owner;
    int memory;
};

// On failure both return false. errno is EFAULT if the system call itself is going to fail.
bool caller_read(struct caller *caller, void *buffer, size_t bytes, uint64_t address);
bool caller_read_path(struct caller *caller, char path[PATH_MAX], uint64_t address);

enum resolution {
    RESOLVED,     // the folder exists, though the file may not
    UNRESOLVABLE, // the system call is going to fail
    HIDDEN,       // it may work, but we cannot reach that place by any path
};

// Makes a path absolute and free of symbolic links. An empty one stands for `directory` itself.
enum resolution caller_resolve(const struct caller *caller, int directory, const char *path,
                               bool follows_last, char resolved[PATH_MAX]);

// False unless the descriptor is a regular file that is open for writing, and has a link.
bool caller_writes_to(const struct caller *caller, int fd, struct stat *status);
