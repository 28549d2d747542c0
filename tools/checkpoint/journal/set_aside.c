// Keeps what a restart takes from the job's files.
#include "set_aside.h"

#include "checkpoint/files.h"
#include "checkpoint/report.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static _Noreturn void fail(const struct set_aside *aside, const char *path)
{
    give_up("cannot set '%s' aside in %s/" SET_ASIDE_FOLDER ": %s", path, aside->home,
            strerror(errno));
}

static void make_folder(struct set_aside *aside, const char *path)
{
    for (bool made = false; !made;) {
        char *folder = format("%s/" SET_ASIDE_FOLDER "/%d", aside->home, ++aside->number);
        made = make_parents(AT_FDCWD, folder, 0700) && mkdir(folder, 0700) == 0;
        if (made)
            aside->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (made ? aside->folder < 0 : errno != EEXIST)
            fail(aside, path);
        free(folder);
    }
}

// Returns a free name in the folder, which the caller frees.
static char *choose_name(struct set_aside *aside, const char *path, int64_t start)
{
    if (!aside->number)
        make_folder(aside, path);
    char parent[PATH_MAX], suffix[48] = "";
    const char *own = strrchr(path, '/') + 1;
    if (start)
        snprintf(suffix, sizeof suffix, ".from-byte-%ld", start);
    char *name =
        format(".%s/%.*s%s", parent_path(path, parent), start ? 200 : NAME_MAX, own, suffix);
    struct stat status;
    // A file may have been set aside under the name that a folder needs now.
    if (!make_parents(aside->folder, name, 0700))
        *parent = '\0';
    for (int i = 1;
         fstatat(aside->folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 || errno == ENOTDIR; i++) {
        *parent = errno == ENOTDIR ? '\0' : *parent;
        free(name);
        name = format(".%s/%.200s%s.%d", parent, own, suffix, i);
    }
    aside->files++;
    return name;
}

static bool copy_bytes(int folder, const char *name, const char *path, int64_t start)
{
    struct stat status;
    const int from = open(path, O_RDONLY | O_CLOEXEC);
    const int to = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return from >= 0 && to >= 0 && fstat(from, &status) == 0 &&
           copy_contents(to, from, start, status.st_size, -start) && fsync(to) == 0 &&
           close(to) == 0 && close(from) == 0;
}

static bool keep(int folder, const char *name, const char *path, int64_t start, const char *copy)
{
    return (copy && linkat(AT_FDCWD, copy, folder, name, 0) == 0) ||
           copy_bytes(folder, name, path, start);
}

// A socket or a pipe holds nothing.
static bool keep_from_elsewhere(int folder, const char *name, const char *path, const char *copy)
{
    char target[PATH_MAX];
    struct stat status;
    if (lstat(path, &status))
        return false;
    if (S_ISLNK(status.st_mode))
        return symlinkat(read_link(path, target), folder, name) == 0;
    return !S_ISREG(status.st_mode) || keep(folder, name, path, 0, copy);
}

void set_aside_file(struct set_aside *aside, const char *path, const char *copy)
{
    char *name = choose_name(aside, path, 0);
    if (renameat(AT_FDCWD, path, aside->folder, name) &&
        (errno != EXDEV || !keep_from_elsewhere(aside->folder, name, path, copy) || unlink(path)))
        fail(aside, path);
    free(name);
}

void set_aside_bytes(struct set_aside *aside, const char *path, int64_t start, const char *copy)
{
    char *name = choose_name(aside, path, start);
    if (!keep(aside->folder, name, path, start, copy))
        fail(aside, path);
    free(name);
}
