// Takes the files that a job was writing back to how they were at the checkpoint. Whatever that
// would destroy is first copied to the checkpoint directory.
#include "common.h"
#include "company.h"
#include "files.h"
#include "rebuild.h"
#include "report.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define ASIDE "set-aside"

enum { LOCK_NAP = 2000, LOCK_TRIES = 30000 }; // microseconds; a minute in all

// Returns the copy's path, which the caller frees.
static char *set_aside(const struct rebuild *rebuild, const char *path, int fd, uint64_t start,
                       uint64_t end)
{
    const int directory = rebuild->whole.fd;
    mkdirat(directory, ASIDE, 0700);
    char *name = NULL;
    int copy;
    int attempt = 0;
    do {
        free(name);
        name = format(ASIDE "/%.200s.%d", strrchr(path, '/') + 1, ++attempt);
        copy = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    } while (copy < 0 && errno == EEXIST);
    char *whole = format("%s/%s", rebuild->whole.path, name);
    if (copy < 0 || !copy_contents(copy, fd, start, end, start) || fsync(copy) || close(copy))
        give_up("'%s' has changed since the checkpoint, and cannot be copied to %s: %s", path,
                whole, strerror(errno));
    free(name);
    return whole;
}

static bool have_same_start(int a, int b, uint64_t bytes)
{
    static char ours[16 * PAGE], theirs[sizeof ours];
    for (uint64_t at = 0; at < bytes; at += sizeof ours) {
        const size_t size = min64(sizeof ours, (int64_t)(bytes - at));
        if (read_at(a, ours, size, at) < size || read_at(b, theirs, size, at) < size ||
            memcmp(ours, theirs, size) != 0)
            return false;
    }
    return true;
}

// Several nodes may have the file. The first puts it right, and the others then find it so.
static void take_turn(int fd, const char *path)
{
    const struct flock all = {.l_type = F_WRLCK};
    for (int tries = 0; fcntl(fd, F_OFD_SETLK, &all) && (errno == EAGAIN || errno == EACCES);) {
        if (++tries == LOCK_TRIES)
            give_up("'%s' is locked; is the job that was saved still running?", path);
        usleep(LOCK_NAP);
    }
}

static void roll_back(const struct rebuild *rebuild, const struct saved_file *file, int contents)
{
    const char *path = manifest_text(rebuild->manifest, file->name);
    const int fd = open(path, O_RDWR | O_CLOEXEC | (file->stored ? O_CREAT : 0), file->mode & 0777);
    if (fd >= 0 && has_company())
        take_turn(fd, path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        give_up("cannot open '%s', which the job was writing: %s", path, strerror(errno));
    const uint64_t size = status.st_size;
    const bool rewritten = file->stored && !have_same_start(fd, contents, file->size);
    const uint64_t kept = rewritten ? 0 : file->size;
    if (size > kept) {
        char *copy = set_aside(rebuild, path, fd, kept, size);
        note(rewritten ? "'%s' is back as it was at the checkpoint; what it held is in %s"
                       : "'%s' is back at its length at the checkpoint; the rest is in %s",
             path, copy);
        free(copy);
    }
    if ((size > kept && ftruncate(fd, (off_t)kept)) ||
        (rewritten && !copy_contents(fd, contents, 0, file->size, 0)))
        give_up("cannot put '%s' back as it was: %s", path, strerror(errno));
    close(fd);
}

static void check_file(const struct manifest *manifest, const struct saved_file *file)
{
    const char *path = manifest_text(manifest, file->name);
    struct stat status;
    if (stat(path, &status))
        give_up("the job had '%s' open, which must be there again: %s", path, strerror(errno));
    if (file->written && (uint64_t)status.st_size < file->size)
        give_up("'%s' had %lu bytes at the checkpoint, and has lost some since", path, file->size);
}

// Returns one end. We keep the other too, so that opening either never blocks.
static int refill_pipe(int contents, uint64_t bytes)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) ||
        ((int)bytes > fcntl(ends[1], F_GETPIPE_SZ) && fcntl(ends[1], F_SETPIPE_SZ, bytes) < 0) ||
        (bytes && sendfile(ends[1], contents, NULL, bytes) != (ssize_t)bytes))
        give_up("cannot make a pipe: %s", strerror(errno));
    close(contents);
    return ends[0];
}

void rebuild_check_files(const struct rebuild *rebuild)
{
    table_for_each (file, rebuild->manifest->files)
        if (!file->stored)
            check_file(rebuild->manifest, file);
}

void rebuild_files(struct rebuild *rebuild)
{
    const struct manifest *manifest = rebuild->manifest;
    table_for_each (file, manifest->files) {
        int *contents = &rebuild->contents[file - manifest->files.items];
        if (file->kind == FILE_PIPE)
            *contents = refill_pipe(*contents, file->size);
        else if (file->kind == FILE_NAMED && file->written)
            roll_back(rebuild, file, *contents);
    }
}

long rebuild_open_file(const struct rebuild *rebuild, struct patient *patient, uint64_t file,
                       int flags)
{
    const struct saved_file *saved = &rebuild->manifest->files.items[file];
    const char *name = manifest_text(rebuild->manifest, saved->name), *path = name;
    if (saved->kind != FILE_NAMED) {
        path = proc_path(getpid(), "fd/%d", rebuild->contents[file]);
        flags &= ~(O_TMPFILE | O_NOFOLLOW | O_DIRECT);
    }
    const long fd = patient_open(patient, path, flags);
    if (fd < 0)
        give_up("%s cannot open '%s' again: %s", patient->tracee.name, name, strerror((int)-fd));
    return fd;
}
