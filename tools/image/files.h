// Whole reads and writes, paths, and the text files of /proc.
#pragma once

#include "common.h"
#include "common/compiler.h"
#include "format.h"

#include <dirent.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/types.h>

// Returns how much there was; if that is too little, errno says why, or is 0 at the file's end.
size_t read_at(int fd, void *buffer, size_t bytes, uint64_t offset);
bool write_at(int fd, const void *buffer, size_t bytes, uint64_t offset);

// Copies those parts of [start, end) that are not holes to offsets that are `shift` higher, and
// ends the file there. Where the file system can, the two share their blocks.
bool copy_contents(int to, int from, uint64_t start, uint64_t end, int64_t shift);
// The next part that is not a hole, from `*start` on. False if there is none before `limit`.
bool next_extent(int fd, uint64_t *start, uint64_t *end, uint64_t limit);

struct file_stamp stamp_of(const struct stat *status);
// False if the file has changed or gone.
bool has_stamp(int directory, const char *path, struct file_stamp stamp);

// For absolute paths with no slash at the end. `parent` may be `path` itself.
char *parent_path(const char *path, char parent[PATH_MAX]);
// The path itself, or else the nearest folder above it that is there.
char *nearest_existing(const char *path, char existing[PATH_MAX]);
// What follows the folder in the path: "" or "/...". NULL if the path is not in it.
const char *path_below(const char *path, const char *folder);
// Whether that name, from /proc, still leads to a file.
bool is_named(const char *name);

// Makes the folders above the path that are missing.
bool make_parents(int directory, const char *path, mode_t mode);
void remove_tree(const char *path);
// As readdir, without "." and "..".
const struct dirent *next_entry(DIR *folder);

// /proc/PID/NAME. The text lasts until the thread's next call.
const char *proc_path(pid_t pid, const char *name, ...) printf_like(2, 3);
// The whole file, or "" if it cannot be read. The caller frees it.
char *read_text(const char *path);
// Where a link points, or "".
char *read_link(const char *path, char target[PATH_MAX]);

// The process's folder in /sys, or NULL unless it is in a cgroup of version 2 other than the root.
// The caller frees it.
char *cgroup_folder(pid_t pid);

// What follows `key` on the first line that starts with it, or NULL.
const char *find_line(const char *text, const char *key);
uint64_t number_after(const char *text, const char *key, int base);

// The entries of a folder that are numbers, ascending, and then -1. The caller frees them.
int *list_numbers(const char *path);
