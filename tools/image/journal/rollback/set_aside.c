// Keeps the data that a rollback removes from the job's files.
#include "set_aside.h"

#include "image/files.h"
#include "image/report.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static _Noreturn void fail(const struct set_aside *aside, const char *path)
{
    give_up("cannot set '%s' aside in %s/" SET_ASIDE_FOLDER ": %m", path, aside->home);
}

static void make_folder(struct set_aside *aside, const char *path)
{
    for (bool made = false; !made;) {
        scoped char *folder = format("%s/" SET_ASIDE_FOLDER "/%d", aside->home, ++aside->number);
        made = make_parents(AT_FDCWD, folder, 0700) && mkdir(folder, 0700) == 0;
        if (made)
            aside->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (made ? aside->folder < 0 : errno != EEXIST)
            fail(aside, path);
    }
}

struct place {
    int folder;
    char name[NAME_MAX + 1];
};

// Sets the place's name to NAME, the suffix, and ".NUMBER" unless the number is 0.
static void number_name(struct place *place, const char *name, const char *suffix, int number)
{
    if (number)
        snprintf(place->name, sizeof place->name, "%.200s%.40s.%d", name, suffix, number);
    else
        snprintf(place->name, sizeof place->name, *suffix ? "%.200s%s" : "%s%s", name, suffix);
}

// A file or a symbolic link may have been set aside under the name that a folder needs now.
static void descend(struct place *place, const char *name)
{
    int below = -1;
    errno = ENOTDIR;
    for (int number = 0; below < 0 && (errno == ENOTDIR || errno == ELOOP); number++) {
        number_name(place, name, "", number);
        if (mkdirat(place->folder, place->name, 0700) == 0 || errno == EEXIST)
            below =
                openat(place->folder, place->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    close(place->folder);
    place->folder = below;
}

// The caller closes the folder.
static struct place choose_place(struct set_aside *aside, const char *path, int64_t start)
{
    if (!aside->number)
        make_folder(aside, path);
    struct place place = {.folder = dup(aside->folder)};
    scoped char *names = format("%s", path + 1);
    char *rest = names, *name, suffix[40] = "";
    while ((name = strsep(&rest, "/")) && rest && place.folder >= 0)
        descend(&place, name);
    if (place.folder < 0)
        fail(aside, path);
    if (start)
        snprintf(suffix, sizeof suffix, ".from-byte-%ld", start);
    struct stat status;
    int number = 0;
    do
        number_name(&place, name, suffix, number++);
    while (fstatat(place.folder, place.name, &status, AT_SYMLINK_NOFOLLOW) == 0);
    aside->files++;
    return place;
}

static bool keep(const struct place *place, const char *path, int64_t start, const char *copy)
{
    char real[PATH_MAX];
    struct stat status;
    if (copy && linkat(AT_FDCWD, copy, place->folder, place->name, 0) == 0)
        return true;
    return realpath(path, real) && stat(real, &status) == 0 &&
           copy_to_new_file(place->folder, place->name, real, start, status.st_size) &&
           sync_at(place->folder, place->name);
}

// Copies a file from another file system. A socket or a pipe has no contents to keep.
static bool keep_from_elsewhere(const struct place *place, const char *path, const char *copy)
{
    char target[PATH_MAX];
    struct stat status;
    if (lstat(path, &status))
        return false;
    if (S_ISLNK(status.st_mode))
        return symlinkat(read_link(path, target), place->folder, place->name) == 0;
    return !S_ISREG(status.st_mode) || keep(place, path, 0, copy);
}

void set_aside_file(struct set_aside *aside, const char *path, const char *copy)
{
    const struct place place = choose_place(aside, path, 0);
    if (renameat(AT_FDCWD, path, place.folder, place.name) &&
        (errno != EXDEV || !keep_from_elsewhere(&place, path, copy) || unlink(path)))
        fail(aside, path);
    close(place.folder);
}

void set_aside_bytes(struct set_aside *aside, const char *path, int64_t start, const char *copy)
{
    const struct place place = choose_place(aside, path, start);
    if (!keep(&place, path, start, copy))
        fail(aside, path);
    close(place.folder);
}
