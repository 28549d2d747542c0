// Makes the pipes and deleted files that a job had, and opens its files in its processes.
#include "common/local_socket.h"
#include "company.h"
#include "files.h"
#include "image/journal/request.h"
#include "rebuild.h"
#include "report.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>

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

// It has a name for a moment, by which all nodes that had the file open the same one. The journal
// hears of that, in case we are killed meanwhile. The caller frees the path.
static char *create_deleted(struct rebuild *rebuild, size_t index, uint64_t restart, int recorder)
{
    const struct saved_file *file = &rebuild->manifest->files.items[index];
    const uint64_t identity = rebuild->manifest->file_details.items[index].identity;
    char folder[PATH_MAX];
    nearest_existing(manifest_text(rebuild->manifest, file->name), folder);
    struct request request = {.kind = REQUEST_WRITE};
    snprintf(request.path, sizeof request.path, "%.4000s/.lucid-%lx-%lx",
             access(folder, W_OK) || !folder[1] ? rebuild->whole.path : folder, restart, identity);
    if (recorder >= 0)
        request_send(recorder, &request, -1, NULL);
    const int fd = open(request.path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) ||
        ((uint64_t)status.st_size < file->size && ftruncate(fd, (off_t)file->size)))
        give_up("cannot make a deleted file of the job's again, as '%s': %s", request.path,
                strerror(errno));
    rebuild->contents[index] = fd;
    return format("%s", request.path);
}

static struct words temporary_names;

static void remove_temporary_names(void)
{
    for (size_t i = 0; i < temporary_names.count; i++)
        unlink(temporary_names.items[i]);
    words_free(&temporary_names);
}

void rebuild_files(struct rebuild *rebuild, int recorder)
{
    const struct manifest *manifest = rebuild->manifest;
    struct tally restart = {.number = (int64_t)(local_random_name() >> 1)};
    company_meet(NULL, &restart);
    undo_on_failure(remove_temporary_names);
    table_for_each (file, manifest->files) {
        const size_t index = file - manifest->files.items;
        if (file->kind == FILE_PIPE)
            rebuild->contents[index] = refill_pipe(rebuild->contents[index], file->size);
        else if (file->kind == FILE_DELETED)
            words_take(&temporary_names, create_deleted(rebuild, index, restart.number, recorder));
    }
    company_wait();
    remove_temporary_names();
    const char *problem = rebuild_fill_deleted(rebuild);
    if (problem)
        give_up("%s", problem);
    // A network file system sends what is cached, which must not come after the job's own writes.
    table_for_each (file, manifest->files)
        if (file->kind == FILE_DELETED)
            close(dup(rebuild->contents[file - manifest->files.items]));
}

// The caller frees it.
static char *path_of(const struct rebuild *rebuild, uint64_t index)
{
    const struct saved_file *file = &rebuild->manifest->files.items[index];
    const struct saved_file_details *details = &rebuild->manifest->file_details.items[index];
    const char *name = manifest_text(rebuild->manifest, file->name);
    const struct tracee *owner = &rebuild->patients[details->process].tracee;
    if (file->kind == FILE_NAMED)
        return format("%s", name);
    if (file->kind == FILE_OF_PROCESS)
        return format("/proc/%d%s", owner->pid, name);
    if (file->kind == FILE_OF_THREAD && details->thread < owner->threads.count)
        return format("/proc/%d/task/%d%s", owner->pid, owner->threads.items[details->thread].id,
                      name);
    if (file->kind != FILE_OF_CGROUP)
        return format("/proc/%d/fd/%d", getpid(), rebuild->contents[index]);
    char *cgroup = cgroup_folder(owner->pid);
    char *path = format("%s%s", cgroup ? cgroup : "/sys/fs/cgroup", name);
    free(cgroup);
    return path;
}

// A file stays open for writing after it has lost that permission, or if it was made without it.
static long open_regardless(struct patient *patient, const char *path, int flags)
{
    long fd = patient_open(patient, path, flags);
    struct stat status;
    if (fd == -EACCES && stat(path, &status) == 0 &&
        chmod(path, (status.st_mode | S_IRUSR | S_IWUSR) & ALLPERMS) == 0) {
        fd = patient_open(patient, path, flags);
        chmod(path, status.st_mode & ALLPERMS);
    }
    return fd;
}

long rebuild_open_file(const struct rebuild *rebuild, struct patient *patient, uint64_t file,
                       int flags)
{
    const struct saved_file *saved = &rebuild->manifest->files.items[file];
    char *path = path_of(rebuild, file);
    if (saved->kind != FILE_NAMED)
        flags &= ~(O_NOFOLLOW | O_DIRECT);
    if ((flags & O_TMPFILE) == O_TMPFILE)
        flags &= ~O_TMPFILE;
    const long fd = open_regardless(patient, path, flags);
    if (fd < 0)
        give_up("%s cannot open '%s' again: %s", patient->tracee.name,
                saved->stored ? manifest_text(rebuild->manifest, saved->name) : path,
                strerror((int)-fd));
    free(path);
    return fd;
}
