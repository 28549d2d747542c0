// The files, pipes and shared memory that a job's processes refer to, and their contents.
#include "capture.h"
#include "files.h"
#include "report.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// A file that the job may write is stored whole up to this size, or if it is used as memory: mostly
// mapped. Of any other, only the length is kept.
enum { LARGEST_STORED_FILE = 16 << 20 };

bool is_named(const char *name)
{
    static const char mark[] = " (deleted)";
    const size_t length = strlen(name);
    return *name == '/' && (length < sizeof mark || strcmp(name + length - strlen(mark), mark));
}

int64_t capture_find_file(const struct capture *capture, uint64_t inode, const char *name)
{
    const struct manifest *manifest = &capture->manifest;
    table_for_each (file, manifest->files)
        if ((file->inode == inode || file->kind == FILE_NAMED) &&
            strcmp(manifest_text(manifest, file->name), name) == 0)
            return file - manifest->files.items;
    return -1;
}

uint64_t capture_file(struct capture *capture, enum file_kind kind, uint64_t inode,
                      const char *name)
{
    const int64_t known = capture_find_file(capture, inode, name);
    if (known >= 0)
        return known;
    const stored_bytes text = manifest_store_text(&capture->manifest, name);
    *table_add(capture->manifest.files, 1) =
        (struct saved_file){.kind = kind, .inode = inode, .name = text};
    *table_add(capture->origins, 1) = (struct file_origin){.fd = -1, .contents = -1};
    return capture->origins.count - 1;
}

void capture_check_pipes(struct capture *capture)
{
    for (size_t i = 0; i < capture->origins.count; i++) {
        const struct file_origin *origin = &capture->origins.items[i];
        if (capture->manifest.files.items[i].kind == FILE_PIPE &&
            !(origin->is_read && origin->is_written))
            capture_obstacle(capture, origin->holder,
                             "has a pipe whose other end is not in the job");
    }
}

// Leaves the bytes in the pipe.
static bool copy_pipe(int to, int pipe_end, uint64_t *size)
{
    int ends[2];
    const int room = fcntl(pipe_end, F_GETPIPE_SZ);
    if (pipe(ends) || fcntl(ends[1], F_SETPIPE_SZ, room) < 0)
        return false;
    const ssize_t bytes = max64(tee(pipe_end, ends[1], room, SPLICE_F_NONBLOCK), 0);
    const bool copied = !bytes || splice(ends[0], NULL, to, NULL, bytes, 0) == bytes;
    close(ends[0]);
    close(ends[1]);
    *size = bytes;
    return copied;
}

static bool shows_the_same(const struct saved_region *a, const struct saved_region *b)
{
    return a->kind == b->kind && a->file == b->file && a->offset == b->offset &&
           a->end - a->start == b->end - b->start;
}

static bool copy_region(int to, const struct tracee *tracee, const struct saved_region *region)
{
    static char buffer[RUN_PAGES * PAGE];
    for (uint64_t at = region->start; at < region->end; at += sizeof buffer) {
        const size_t wanted = min64(sizeof buffer, (int64_t)(region->end - at));
        if (!write_at(to, buffer, read_at(tracee->memory, buffer, wanted, at),
                      region->offset + at - region->start))
            return false;
    }
    return true;
}

// For shared memory to which nobody has a descriptor.
static bool copy_mappings(int to, const struct capture *capture, size_t file)
{
    table_for_each (region, capture->manifest.regions) {
        if (region->kind != REGION_SHARED || region->file != file)
            continue;
        const struct saved_region *first = capture->manifest.regions.items;
        while (!shows_the_same(first, region))
            first++;
        if (first == region &&
            !copy_region(to, &capture->cut->subjects[region->process]->tracee, region))
            return false;
    }
    return true;
}

static bool set_aside(struct capture *capture, size_t index)
{
    struct saved_file *file = &capture->manifest.files.items[index];
    struct file_origin *origin = &capture->origins.items[index];
    origin->contents = memfd_create("contents", MFD_CLOEXEC);
    if (origin->contents < 0)
        return false;
    if (file->kind == FILE_PIPE)
        return copy_pipe(origin->contents, origin->fd, &file->size);
    if (origin->fd < 0)
        return copy_mappings(origin->contents, capture, index);
    return copy_contents(origin->contents, origin->fd, 0, file->size, 0);
}

// On a network file system it takes an open to see what other hosts have written.
void capture_measure_files(struct capture *capture)
{
    table_for_each (file, capture->manifest.files) {
        const int held = capture->origins.items[file - capture->manifest.files.items].fd;
        if (file->kind != FILE_NAMED || !file->written || held < 0)
            continue;
        const int fd = open(proc_path(getpid(), "fd/%d", held), O_RDONLY | O_CLOEXEC);
        struct stat status;
        if (fstat(fd, &status) == 0)
            file->size = status.st_size;
        close(fd);
    }
}

void capture_contents(struct capture *capture, bool job_goes_on)
{
    for (size_t i = 0; i < capture->origins.count; i++) {
        struct saved_file *file = &capture->manifest.files.items[i];
        struct file_origin *origin = &capture->origins.items[i];
        file->stored =
            file->kind != FILE_NAMED ||
            (file->written && origin->fd >= 0 &&
             (file->size <= LARGEST_STORED_FILE || file->size <= 2 * origin->mapped_to_write));
        if (file->stored && !job_goes_on && origin->fd >= 0 && file->kind != FILE_PIPE)
            origin->contents = origin->fd;
        else if (file->stored && !set_aside(capture, i))
            give_up("cannot copy '%s': %s", manifest_text(&capture->manifest, file->name),
                    strerror(errno));
    }
}

void capture_file_pages(const struct capture *capture, source_list *sources)
{
    for (uint32_t i = 0; i < capture->origins.count; i++) {
        const struct saved_file *file = &capture->manifest.files.items[i];
        const struct file_origin *origin = &capture->origins.items[i];
        if (!file->stored && origin->fd >= 0 && fdatasync(origin->fd) && errno != EINVAL)
            give_up("cannot sync '%s': %s", manifest_text(&capture->manifest, file->name),
                    strerror(errno));
        uint64_t start = 0, end;
        for (; file->stored && next_extent(origin->contents, &start, &end, file->size);
             start = end) {
            end = round_up((int64_t)end, PAGE);
            sources_add(sources, (struct source){OWNER_FILE, i, origin->contents, false,
                                                 start & -(uint64_t)PAGE, end});
        }
    }
}
