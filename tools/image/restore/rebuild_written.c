// Rolls files back for a checkpoint without a file journal, as in format 1. Each file that was open
// for writing gets its stored contents, or else its saved length. Later data is set aside.
#include "image/files.h"
#include "image/journal/rollback/set_aside.h"
#include "image/report.h"
#include "rebuild.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { LOCK_SLEEP = 2000, LOCK_TRIES = 30000 }; // microseconds; a minute in all

// Nodes may share the file. The first to lock it rolls it back, and the others find nothing to do.
static void lock_file(int fd, const char *path)
{
    const struct flock all = {.l_type = F_WRLCK};
    for (int tries = 0; fcntl(fd, F_OFD_SETLK, &all) && (errno == EAGAIN || errno == EACCES);) {
        if (++tries == LOCK_TRIES)
            give_up("'%s' is locked; is the job that was saved still running?", path);
        usleep(LOCK_SLEEP);
    }
}

static void roll_back(const struct manifest *manifest, const struct saved_file *file, int contents,
                      struct set_aside *aside)
{
    const char *path = manifest_text(manifest, file->name);
    if (file->stored)
        make_parents(AT_FDCWD, path, 0777);
    scoped_fd const int fd =
        open(path, O_RDWR | O_CLOEXEC | (file->stored ? O_CREAT : 0), file->mode & 0777);
    if (fd >= 0 && is_multi_node())
        lock_file(fd, path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        give_up("cannot open '%s', which the job was writing: %m", path);
    const uint64_t size = status.st_size;
    const bool rewritten =
        file->stored &&
        count_equal_bytes(fd, 0, contents, 0, (int64_t)file->size) != (int64_t)file->size;
    const uint64_t kept = rewritten ? 0 : file->size;
    if (size > kept)
        set_aside_bytes(aside, path, (int64_t)kept, NULL);
    if ((size > kept && ftruncate(fd, (off_t)kept)) ||
        (rewritten && !copy_contents(fd, contents, 0, file->size, 0)))
        give_up("cannot put '%s' back as it was: %m", path);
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
