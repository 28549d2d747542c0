// Lists, loads, commits and prunes the checkpoints in a directory.
#include "directory.h"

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
        give_up("cannot open the checkpoint directory '%s': %m", path);
    return (struct directory){fd, path};
}

struct directory directory_create(const char *path)
{
    make_parents(AT_FDCWD, path, 0700);
    if (mkdir(path, 0700) && errno != EEXIST)
        give_up("cannot make the checkpoint directory '%s': %m", path);
    const struct directory directory = directory_open(path);
    if (faccessat(directory.fd, ".", W_OK, 0))
        give_up("cannot write in the checkpoint directory '%s': %m", path);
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

typedef TABLE_OF(uint64_t) number_list;

// The highest number comes first, and a 0 follows the last item.
static number_list list_entries(struct directory directory, const char *suffix)
{
    number_list numbers = {0};
    const int fd = openat(directory.fd, ".", O_RDONLY | O_CLOEXEC);
    scoped_dir DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries)
        give_up("cannot read the checkpoint directory '%s': %m", directory.path);
    for (struct dirent *entry; (entry = readdir(entries));) {
        const uint64_t number = strtoull(entry->d_name, NULL, 10);
        if (number && number < INT32_MAX && strcmp(entry->d_name, entry_name(number, suffix)) == 0)
            *table_add(numbers, 1) = number;
    }
    *table_add(numbers, 1) = 0;
    numbers.count--;
    table_sort(numbers, descending);
    return numbers;
}

uint64_t *directory_list(struct directory directory)
{
    return list_entries(directory, MANIFEST_SUFFIX).items;
}

uint64_t directory_next_number(struct directory directory)
{
    scoped uint64_t *manifests = directory_list(directory),
                    *packs = list_entries(directory, PACK_SUFFIX).items;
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

int64_t directory_first_segment(struct directory directory, uint64_t lineage)
{
    scoped number_list numbers = list_entries(directory, MANIFEST_SUFFIX);
    int64_t first = INT64_MAX;
    for (size_t i = numbers.count; first == INT64_MAX && i-- > 0;) {
        struct manifest manifest;
        if (directory_load(directory, numbers.items[i], &manifest))
            first = 0;
        else if (manifest.job.lineage == lineage && manifest.journal.segment)
            first = (int64_t)manifest.journal.segment;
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
        give_up("cannot write %s/%s: %m", directory.path, partial);
    return bytes;
}

void directory_prune(struct directory directory, uint64_t lineage, int keep)
{
    scoped number_list checkpoints = list_entries(directory, MANIFEST_SUFFIX),
                       unused_packs = list_entries(directory, PACK_SUFFIX),
                       partial = list_entries(directory, PARTIAL_SUFFIX);
    uint64_t unreadable = 0; // a newer Lucid's manifest may need any pack up to its own number
    table_for_each (number, checkpoints) {
        struct manifest manifest;
        if (directory_load(directory, *number, &manifest))
            unreadable = max64((int64_t)unreadable, (int64_t)*number);
        else if (manifest.job.lineage == lineage && keep-- <= 0 &&
                 unlinkat(directory.fd, entry_name(*number, MANIFEST_SUFFIX), 0) == 0)
            manifest.packs.count = 0;
        table_keep_if(pack, unused_packs, !manifest_find_pack(&manifest, *pack));
        manifest_free(&manifest);
    }
    table_for_each (number, unused_packs)
        if (*number > unreadable)
            unlinkat(directory.fd, entry_name(*number, PACK_SUFFIX), 0);
    table_for_each (number, partial)
        unlinkat(directory.fd, entry_name(*number, PARTIAL_SUFFIX), 0);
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
