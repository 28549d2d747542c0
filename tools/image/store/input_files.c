// Checks that the files which a job had open are as it left them.
#include "image/files.h"
#include "image/journal/state.h"
#include "verify.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

// Up to this size, a file with a new modification time is accepted if its bytes are the same.
enum { LARGEST_DIGESTED = 16 << 20 };

struct digest digest_of_input(const char *path, struct file_stamp stamp)
{
    if (stamp.size > LARGEST_DIGESTED)
        return (struct digest){0};
    scoped_fd const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    scoped char *bytes = allocate(1, stamp.size + 1);
    const bool is_read = fd >= 0 && read_at(fd, bytes, stamp.size, 0) == (size_t)stamp.size &&
                         has_stamp(AT_FDCWD, proc_path(getpid(), "fd/%d", fd), stamp);
    return is_read ? digest_of(bytes, stamp.size) : (struct digest){0};
}

char *verify_open_file(const struct manifest *manifest, size_t index)
{
    const struct saved_file *file = &manifest->files.items[index];
    const struct saved_file_details *details = &manifest->file_details.items[index];
    const char *path = manifest_text(manifest, file->name);
    char real[PATH_MAX];
    fresh_facts(path); // makes NFS drop the names that it has cached
    const struct file_state state =
        realpath(path, real) ? facts_at(AT_FDCWD, real).state : (struct file_state){0};
    if (!state.mode)
        return format("the job had '%s' open, which must be there again: %m", path);
    if (file->written && (uint64_t)state.size < file->size)
        return format("'%s' had %lu bytes at the checkpoint, and has lost some since", path,
                      file->size);
    if (file->written || !details->modified)
        return NULL;
    const struct file_stamp stamp = {state.size, state.modified};
    const bool has_digest = details->digest.low || details->digest.high;
    if (S_ISREG(state.mode) && (uint64_t)state.size == file->size &&
        (times_agree(state.modified, details->modified) ||
         (has_digest && digests_match(digest_of_input(real, stamp), details->digest))))
        return NULL;
    return format("the job was reading the input '%s', which has been changed or replaced since",
                  path);
}
