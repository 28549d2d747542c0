// Whole reads and writes, paths, and the text files of /proc.
#include "files.h"

#include "common.h"
#include "common/clock.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

size_t read_at(int fd, void *buffer, size_t bytes, uint64_t offset)
{
    size_t done = 0;
    errno = 0;
    for (ssize_t got; done < bytes; done += got)
        if ((got = pread(fd, (char *)buffer + done, bytes - done, (off_t)(offset + done))) <= 0)
            break;
    return done;
}

bool write_at(int fd, const void *buffer, size_t bytes, uint64_t offset)
{
    for (size_t done = 0; done < bytes;) {
        const ssize_t put = pwrite(fd, (char *)buffer + done, bytes - done, (off_t)(offset + done));
        if (put <= 0)
            return false;
        done += put;
    }
    return true;
}

// Whatever cannot be shown to be a hole counts as data, so that an error comes up when it is read.
bool next_extent(int fd, uint64_t *start, uint64_t *end, uint64_t limit)
{
    const off_t data = lseek(fd, (off_t)*start, SEEK_DATA);
    if (data < 0 && errno == ENXIO)
        return false;
    const off_t hole = data < 0 ? -1 : lseek(fd, data, SEEK_HOLE);
    *start = data < 0 ? *start : (uint64_t)data;
    *end = hole > data ? (uint64_t)min64(hole, (int64_t)limit) : limit;
    return *start < limit;
}

// The first call works only within one file system.
static bool copy_extent(int to, int from, off_t start, off_t end, int64_t shift)
{
    for (off_t place = start + shift; start < end;)
        if (copy_file_range(from, &start, to, &place, end - start, 0) <= 0)
            break;
    if (start < end && lseek(to, start + shift, SEEK_SET) < 0)
        return false;
    for (errno = ENODATA; start < end;)
        if (sendfile(to, from, &start, end - start) <= 0)
            return false;
    return true;
}

bool copy_contents(int to, int from, uint64_t start, uint64_t end, int64_t shift)
{
    for (uint64_t stop; next_extent(from, &start, &stop, end); start = stop)
        if (!copy_extent(to, from, (off_t)start, (off_t)stop, shift))
            return false;
    return ftruncate(to, (off_t)end + shift) == 0;
}

char *parent_path(const char *path, char parent[PATH_MAX])
{
    const char *slash = strrchr(path, '/');
    const size_t length = min64(slash && slash > path ? slash - path : 1, PATH_MAX - 1);
    memmove(parent, slash ? path : ".", length);
    parent[length] = '\0';
    return parent;
}

char *nearest_existing(const char *path, char existing[PATH_MAX])
{
    snprintf(existing, PATH_MAX, "%s", *path == '/' ? path : "/");
    while (existing[1] && access(existing, F_OK))
        parent_path(existing, existing);
    return existing;
}

const char *path_below(const char *path, const char *folder)
{
    const char *rest = starts_with(path, folder) ? path + strlen(folder) : NULL;
    return rest && (!*rest || *rest == '/') ? rest : NULL;
}

bool is_named(const char *name)
{
    static const char mark[] = " (deleted)";
    const size_t length = strlen(name);
    return *name == '/' && (length < sizeof mark || strcmp(name + length - strlen(mark), mark));
}

bool make_parents(int directory, const char *path, mode_t mode)
{
    char parent[PATH_MAX];
    struct stat status;
    if (fstatat(directory, parent_path(path, parent), &status, 0) == 0)
        return true;
    return errno == ENOENT && strcmp(parent, path) != 0 && make_parents(directory, parent, mode) &&
           (mkdirat(directory, parent, mode) == 0 || errno == EEXIST);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    remove(path);
    return 0;
}

void remove_tree(const char *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const struct dirent *next_entry(DIR *folder)
{
    const struct dirent *entry;
    do
        entry = readdir(folder);
    while (entry && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0));
    return entry;
}

struct file_stamp stamp_of(const struct stat *status)
{
    return (struct file_stamp){status->st_size,
                               status->st_mtim.tv_sec * SECOND + status->st_mtim.tv_nsec};
}

bool has_stamp(int directory, const char *path, struct file_stamp stamp)
{
    struct stat status;
    return fstatat(directory, path, &status, 0) == 0 && S_ISREG(status.st_mode) &&
           status.st_size == stamp.size && stamp_of(&status).modified == stamp.modified;
}

const char *proc_path(pid_t pid, const char *name, ...)
{
    static _Thread_local char path[96];
    const int used = snprintf(path, sizeof path, "/proc/%d/", pid);
    va_list arguments;
    va_start(arguments, name);
    vsnprintf(path + used, sizeof path - used, name, arguments);
    va_end(arguments);
    return path;
}

char *read_text(const char *path)
{
    char *text = NULL;
    size_t room = 0;
    FILE *file = fopen(path, "re");
    const bool whole = file && getdelim(&text, &room, '\0', file) > 0;
    if (file)
        fclose(file);
    if (whole)
        return text;
    free(text);
    return allocate(1, 1);
}

char *read_link(const char *path, char target[PATH_MAX])
{
    target[max64(readlink(path, target, PATH_MAX - 1), 0)] = '\0';
    return target;
}

const char *find_line(const char *text, const char *key)
{
    while (*text && !starts_with(text, key)) {
        text += strcspn(text, "\n");
        text += *text == '\n';
    }
    return *text ? text + strlen(key) : NULL;
}

char *cgroup_folder(pid_t pid)
{
    char *text = read_text(proc_path(pid, "cgroup"));
    const char *path = find_line(text, "0::/");
    const int length = path ? (int)strcspn(path, "\n") : 0;
    char *folder = length ? format("/sys/fs/cgroup/%.*s", length, path) : NULL;
    free(text);
    return folder;
}

uint64_t number_after(const char *text, const char *key, int base)
{
    const char *value = find_line(text, key);
    return value ? strtoull(value, NULL, base) : 0;
}

static int ascending(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

int *list_numbers(const char *path)
{
    int *numbers = allocate(1, sizeof *numbers);
    size_t count = 0;
    DIR *folder = opendir(path);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        if (!isdigit((unsigned char)*entry->d_name))
            continue;
        numbers = checked(reallocarray(numbers, count + 2, sizeof *numbers));
        numbers[count++] = (int)strtol(entry->d_name, NULL, 10);
    }
    if (folder)
        closedir(folder);
    qsort(numbers, count, sizeof *numbers, ascending);
    numbers[count] = -1;
    return numbers;
}
