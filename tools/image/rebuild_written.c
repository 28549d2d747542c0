// For a checkpoint that has no file journal, as in format 1: takes the files that the job was
// writing back to their stored contents, or else to their length. Whatever that would destroy is
// set aside.
#include "company.h"
#include "files.h"
#include "image/journal/set_aside.h"
#include "rebuild.h"
#include "report.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { LOCK_NAP = 2000, LOCK_TRIES = 30000 }; // microseconds; a minute in all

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

static void roll_back(const struct manifest *manifest, const struct saved_file *file, int contents,
                      struct set_aside *aside)
{
    const char *path = manifest_text(manifest, file->name);
    if (file->stored)
        make_parents(AT_FDCWD, path, 0777);
    const int fd = open(path, O_RDWR | O_CLOEXEC | (file->stored ? O_CREAT : 0), file->mode & 0777);
    if (fd >= 0 && has_company())
        take_turn(fd, path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        give_up("cannot open '%s', which the job was writing: %s", path, strerror(errno));
    const uint64_t size = status.st_size;
    const bool rewritten = file->stored && !have_same_start(fd, contents, file->size);
    const uint64_t kept = rewritten ? 0 : file->size;
    if (size > kept)
        set_aside_bytes(aside, path, (int64_t)kept, NULL);
    if ((size > kept && ftruncate(fd, (off_t)kept)) ||
        (rewritten && !copy_contents(fd, contents, 0, file->size, 0)))
        give_up("cannot put '%s' back as it was: %s", path, strerror(errno));
    close(fd);
}

void rebuild_written_files(const struct rebuild *rebuild)
{
    const struct manifest *manifest = rebuild->manifest;
    struct set_aside aside = {.home = rebuild->whole.path};
    table_for_each (file, manifest->files)
        if (file->kind == FILE_NAMED && file->written)
            roll_back(manifest, file, rebuild->contents[file - manifest->files.items], &aside);
    if (aside.files)
        note("the files that the job was writing are back as they were at the checkpoint; later "
             "versions of %lu are in %s/" SET_ASIDE_FOLDER "/%d",
             aside.files, aside.home, aside.number);
}
