// Lists, loads, commits and prunes the checkpoints in a directory.
#include "directory.h"

#include "image/cleanup.h"
#include "image/files.h"
#include "image/report.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define PARTIAL_SUFFIX "partial"

struct directory directory_open(const char *path)
{
    const int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        give_up("cannot open the checkpoint directory '%s': %s", path, strerror(errno));
    return (struct directory){fd, path};
}

struct directory directory_create(const char *path)
{
    make_parents(AT_FDCWD, path, 0700);
    if (mkdir(path, 0700) && errno != EEXIST)
        give_up("cannot make the checkpoint directory '%s': %s", path, strerror(errno));
    const struct directory directory = directory_open(path);
    if (faccessat(directory.fd, ".", W_OK, 0))
        give_up("cannot write in the checkpoint directory '%s': %s", path, strerror(errno));
    return directory;
}

struct directory part_open(struct directory directory, int index)
{
    const char *path = format("%s/node-%d", directory.path, index);
    return (struct directory){
        openat(directory.fd, strrchr(path, '/') + 1, O_RDONLY | O_DIRECTORY | O_CLOEXEC), path};
}

struct directory part_create(struct directory directory, int index)
{
    const struct directory part = directory_create(format("%s/node-%d", directory.path, index));
    fsync(directory.fd);
    return part;
}

void part_close(struct directory part)
{
    close(part.fd);
    free((char *)part.path);
}

// A failure is ignored, since some file systems have no locks.
void directory_lock(struct directory directory, bool to_write)
{
    flock(openat(directory.fd, ".", O_RDONLY | O_CLOEXEC), to_write ? LOCK_EX : LOCK_SH);
}

const char *entry_name(uint64_t number, const char *suffix)
{
    static _Thread_local char name[40];
    snprintf(name, sizeof name, "%06lu.%s", number, suffix);
    return name;
}

bool is_checkpoint_entry(const char *name)
{
    static const char pattern[] =
        "@(+([0-9]).@(" MANIFEST_SUFFIX "|" PACK_SUFFIX "|" PARTIAL_SUFFIX
        ")|node-+([0-9])|" JOURNAL_PREFIX "+([0-9a-f])|" SET_ASIDE_FOLDER ")";
    return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

static int descending(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

static uint64_t *list_entries(struct directory directory, const char *suffix)
{
    TABLE_OF(uint64_t) numbers = {0};
    const int fd = openat(directory.fd, ".", O_RDONLY | O_CLOEXEC);
    scoped_dir DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries)
        give_up("cannot read the checkpoint directory '%s': %s", directory.path, strerror(errno));
    for (struct dirent *entry; (entry = readdir(entries));) {
        const uint64_t number = strtoull(entry->d_name, NULL, 10);
        if (number && number < INT32_MAX && strcmp(entry->d_name, entry_name(number, suffix)) == 0)
            *table_add(numbers, 1) = number;
    }
    *table_add(numbers, 1) = 0;
    qsort(numbers.items, numbers.count, sizeof *numbers.items, descending);
    return numbers.items;
}

uint64_t *directory_list(struct directory directory)
{
    return list_entries(directory, MANIFEST_SUFFIX);
}

uint64_t directory_next_number(struct directory directory)
{
    scoped uint64_t *manifests = directory_list(directory),
                    *packs = list_entries(directory, PACK_SUFFIX);
    return max64((int64_t)*manifests, (int64_t)*packs) + 1;
}

const char *directory_load(struct directory directory, uint64_t number, struct manifest *manifest)
{
    static char sentence[REPORT_TEXT];
    const char *name = entry_name(number, MANIFEST_SUFFIX);
    *manifest = (struct manifest){0};
    scoped_fd const int fd = openat(directory.fd, name, O_RDONLY | O_CLOEXEC);
    const char *problem = fd < 0 ? "cannot be opened: " : manifest_read(manifest, fd);
    if (!problem)
        return NULL;
    snprintf(sentence, sizeof sentence, "%s/%s %s%s", directory.path, name, problem,
             fd < 0 ? strerror(errno) : "");
    return sentence;
}

uint64_t directory_first_segment(struct directory directory, uint64_t lineage)
{
    scoped uint64_t *numbers = directory_list(directory);
    uint64_t *oldest = numbers, first = UINT64_MAX;
    while (*oldest)
        oldest++;
    for (struct manifest manifest; first == UINT64_MAX && oldest-- > numbers;) {
        if (directory_load(directory, *oldest, &manifest))
            first = 0;
        else if (manifest.job.lineage == lineage && manifest.journal.segment)
            first = manifest.journal.segment;
        manifest_free(&manifest);
    }
    return first;
}

uint64_t directory_commit(struct directory directory, const struct manifest *manifest)
{
    scoped char *partial = format("%s", entry_name(manifest->number, PARTIAL_SUFFIX));
    const int fd = openat(directory.fd, partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    const uint64_t bytes = fd < 0 ? 0 : manifest_write(manifest, fd);
    if (!bytes || fsync(fd) || close(fd) ||
        renameat(directory.fd, partial, directory.fd,
                 entry_name(manifest->number, MANIFEST_SUFFIX)) ||
        (fsync(directory.fd) && errno != EINVAL))
        give_up("cannot write %s/%s: %s", directory.path, partial, strerror(errno));
    return bytes;
}

// Removes the files whose numbers are above `spared`, except for those with a mark.
static void remove_entries(struct directory directory, const uint64_t *numbers, const char *suffix,
                           uint64_t spared, const bool *marks)
{
    for (size_t i = 0; numbers[i] > spared; i++)
        if (!marks || !marks[i])
            unlinkat(directory.fd, entry_name(numbers[i], suffix), 0);
}

void directory_prune(struct directory directory, uint64_t lineage, int keep)
{
    scoped uint64_t *checkpoints = directory_list(directory),
                    *packs = list_entries(directory, PACK_SUFFIX);
    size_t pack_count = 0;
    while (packs[pack_count])
        pack_count++;
    scoped bool *needed = allocate(pack_count + 1, sizeof *needed);
    uint64_t unreadable = 0; // a newer Lucid's manifest may need any pack up to its own number
    for (const uint64_t *number = checkpoints; *number; number++) {
        struct manifest manifest;
        if (directory_load(directory, *number, &manifest))
            unreadable = max64((int64_t)unreadable, (int64_t)*number);
        else if (manifest.job.lineage == lineage && keep-- <= 0 &&
                 unlinkat(directory.fd, entry_name(*number, MANIFEST_SUFFIX), 0) == 0)
            manifest.packs.count = 0;
        table_for_each (pack, manifest.packs) {
            const uint64_t *at = bsearch(&pack->number, packs, pack_count, sizeof *at, descending);
            needed[at ? (size_t)(at - packs) : pack_count] = true;
        }
        manifest_free(&manifest);
    }
    remove_entries(directory, packs, PACK_SUFFIX, unreadable, needed);
    scoped uint64_t *partial = list_entries(directory, PARTIAL_SUFFIX);
    remove_entries(directory, partial, PARTIAL_SUFFIX, 0, NULL);
}

void part_prune(struct directory directory, struct directory part)
{
    scoped uint64_t *whole = directory_list(directory), *own = directory_list(part);
    const uint64_t *match = whole;
    for (const uint64_t *number = own; *number; number++) {
        while (*match > *number)
            match++;
        if (*match != *number)
            unlinkat(part.fd, entry_name(*number, MANIFEST_SUFFIX), 0);
    }
    directory_prune(part, 0, INT32_MAX);
}
