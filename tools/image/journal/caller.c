// Inspects a thread that waits in a filtered system call.
#include "caller.h"

#include "image/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { MOST_LINKS = 40 }; // as in the kernel

// An open memory file reads as empty once its process has ended or called execve.
static ssize_t read_memory(struct caller *caller, void *buffer, size_t bytes, uint64_t address)
{
    ssize_t got = caller->memory_owner == caller->thread
                      ? pread(caller->memory, buffer, bytes, (off_t)address)
                      : 0;
    if (got == 0) {
        const int memory = open(proc_path(caller->thread, "mem"), O_RDONLY | O_CLOEXEC);
        if (memory < 0)
            return -1;
        close(caller->memory);
        caller->memory = memory;
        caller->memory_owner = caller->thread;
        got = pread(memory, buffer, bytes, (off_t)address);
    }
    errno = EFAULT;
    return got;
}

bool caller_read(struct caller *caller, void *buffer, size_t bytes, uint64_t address)
{
    return read_memory(caller, buffer, bytes, address) == (ssize_t)bytes;
}

bool caller_read_path(struct caller *caller, char path[PATH_MAX], uint64_t address)
{
    enum { PIECE = 256 };
    for (ssize_t done = 0, got; done < PATH_MAX; done += got) {
        got = read_memory(caller, path + done, min64(PIECE, PATH_MAX - done), address + done);
        if (got <= 0)
            return false;
        if (memchr(path + done, 0, got))
            return true;
    }
    return false;
}

// A path that is being resolved. `done` is the resolved prefix, which is empty for the root.
struct walk {
    pid_t thread;
    int root;
    char *done, rest[2 * PATH_MAX];
    size_t length;
    int links;
};

static const char *from_root(const char *path)
{
    return *path && path[1] ? path + 1 : ".";
}

static void step_back(struct walk *walk)
{
    while (walk->length > 0 && walk->done[--walk->length] != '/')
        ;
    walk->done[walk->length] = '\0';
}

// /proc/self must mean the caller rather than us. /dev/stdout and /dev/fd lead there.
static ssize_t read_target(const struct walk *walk, char target[PATH_MAX])
{
    if (strcmp(walk->done, "/proc/self") == 0 || strcmp(walk->done, "/proc/thread-self") == 0)
        return snprintf(target, PATH_MAX, "%d", walk->thread);
    return readlinkat(walk->root, from_root(walk->done), target, PATH_MAX - 1);
}

static enum resolution walk_path(struct walk *walk, bool follows_last)
{
    for (char *next = walk->rest; *(next += strspn(next, "/"));) {
        const char *component = next;
        const size_t length = strcspn(component, "/");
        next += length;
        const bool is_last = !next[strspn(next, "/")];
        if (length <= 2 && strncmp(component, "..", length) == 0) {
            if (length == 2)
                step_back(walk);
            continue;
        }
        if (walk->length + length + 2 > PATH_MAX)
            return HIDDEN;
        walk->length += sprintf(walk->done + walk->length, "/%.*s", (int)length, component);
        char target[PATH_MAX];
        const ssize_t size = is_last && !follows_last ? 0 : read_target(walk, target);
        if (size < 0 && errno != EINVAL && !(is_last && errno == ENOENT))
            return errno == EACCES ? HIDDEN : UNRESOLVABLE;
        if (size <= 0)
            continue;
        if (++walk->links > MOST_LINKS || size + strlen(next) >= sizeof walk->rest)
            return UNRESOLVABLE;
        memmove(walk->rest + size, next, strlen(next) + 1);
        next = memcpy(walk->rest, target, size);
        walk->length = *target == '/' ? 0 : walk->length;
        step_back(walk);
    }
    return RESOLVED;
}

// Checks that the path's folder is the same for us, since a rank's container may have other mounts.
static enum resolution compare_views(int root, const char *path)
{
    char parent[PATH_MAX];
    struct stat theirs, ours;
    if (fstatat(root, from_root(parent_path(path, parent)), &theirs, 0) || !S_ISDIR(theirs.st_mode))
        return UNRESOLVABLE;
    if (stat(parent, &ours) == 0 && ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino)
        return RESOLVED;
    const bool holds_no_data = starts_with(path, "/proc/") || starts_with(path, "/sys/") ||
                               (starts_with(path, "/dev/") && !starts_with(path, "/dev/shm/"));
    return holds_no_data ? UNRESOLVABLE : HIDDEN;
}

enum resolution caller_resolve(const struct caller *caller, int directory, const char *path,
                               bool follows_last, char resolved[PATH_MAX])
{
    struct walk walk = {caller->thread, .done = resolved};
    *resolved = '\0';
    if (*path != '/') {
        errno = 0;
        read_link(directory == AT_FDCWD ? proc_path(caller->thread, "cwd")
                                        : proc_path(caller->thread, "fd/%d", directory),
                  resolved);
        if (!is_named(resolved))
            return errno && errno != ENOENT ? HIDDEN : UNRESOLVABLE;
        walk.length = resolved[1] ? strlen(resolved) : 0;
    }
    walk.root = open(proc_path(caller->thread, "root"), O_PATH | O_CLOEXEC);
    if (walk.root < 0)
        return errno == ENOENT ? UNRESOLVABLE : HIDDEN;
    snprintf(walk.rest, sizeof walk.rest, "%s", path);
    enum resolution resolution = walk_path(&walk, follows_last);
    if (resolution == RESOLVED)
        resolution = walk.length ? compare_views(walk.root, resolved) : UNRESOLVABLE;
    close(walk.root);
    return resolution;
}

bool caller_writes_to(const struct caller *caller, int fd, struct stat *status)
{
    return stat_if_writable(caller->thread, fd, status) && S_ISREG(status->st_mode) &&
           status->st_nlink > 0;
}
