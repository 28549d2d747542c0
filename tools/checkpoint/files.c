// Whole reads and writes, and the text files of /proc.
#include "files.h"

#include "base/clock.h"
#include "common.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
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

bool next_extent(int fd, uint64_t *start, uint64_t *end, uint64_t limit)
{
    const off_t data = lseek(fd, (off_t)*start, SEEK_DATA);
    if (data < 0 || (uint64_t)data >= limit)
        return false;
    *start = data;
    *end = min64(lseek(fd, data, SEEK_HOLE), (int64_t)limit);
    return true;
}

bool copy_contents(int to, int from, uint64_t start, uint64_t end, uint64_t shift)
{
    for (uint64_t stop; next_extent(from, &start, &stop, end); start = stop) {
        lseek(to, (off_t)(start - shift), SEEK_SET);
        for (off_t next = (off_t)start; (uint64_t)next < stop;)
            if (sendfile(to, from, &next, stop - next) <= 0)
                return false;
    }
    return ftruncate(to, (off_t)(end - shift)) == 0;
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
