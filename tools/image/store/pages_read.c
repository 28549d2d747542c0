// Reads a checkpoint's pages from their packs, and checks each against its digest.
#include "image/files.h"
#include "pages.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

// Reads of this many pages use O_DIRECT: the page cache would cost a copy, and the job's memory.
enum { LEAST_DIRECT_PAGES = 32 };

struct open_pack {
    int cached, direct; // descriptors; `direct` is -1 if the file system has no O_DIRECT
};

struct reader {
    struct directory directory;
    const struct manifest *manifest;
    struct open_pack *packs; // parallel to the manifest's packs
    page_sink *sink;
    void *context;
};

static char *pack_error(const struct reader *reader, uint64_t pack, const char *what, int error)
{
    return format("%s/%s %s%s", reader->directory.path, entry_name(pack, PACK_SUFFIX), what,
                  error ? strerror(error) : "");
}

static char *open_pack(struct reader *reader, size_t index)
{
    const struct saved_pack *pack = &reader->manifest->packs.items[index];
    const char *name = entry_name(pack->number, PACK_SUFFIX);
    reader->packs[index].direct =
        openat(reader->directory.fd, name, O_RDONLY | O_CLOEXEC | O_DIRECT);
    const int fd = reader->packs[index].cached =
        openat(reader->directory.fd, name, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return pack_error(reader, pack->number, "cannot be opened: ", errno);
    if (status.st_size < pack->stamp.size)
        return pack_error(reader, pack->number, "is truncated", 0);
    if (status.st_size > pack->stamp.size)
        return pack_error(reader, pack->number, "is damaged: it has the wrong length", 0);
    return NULL;
}

static bool read_span(const struct reader *reader, const struct saved_page *first, size_t count,
                      char *buffer)
{
    const struct saved_pack *saved = manifest_find_pack(reader->manifest, first->pack);
    assert(saved); // manifest_read has checked it
    const struct open_pack *pack = &reader->packs[saved - reader->manifest->packs.items];
    const int fd = count >= LEAST_DIRECT_PAGES && pack->direct >= 0 ? pack->direct : pack->cached;
    return read_at(fd, buffer, count * PAGE, (uint64_t)first->slot * PAGE) == count * PAGE;
}

// Marks the pages that one read, starting at `first`, puts in their right places, and returns the
// end of that read. The read may span pages from other packs, which later reads then overwrite.
static size_t claim_span(const struct saved_page *pages, size_t first, size_t count, bool *claimed)
{
    size_t end = first;
    for (size_t i = first; i < count && !claimed[i] && i < end + LEAST_DIRECT_PAGES; i++) {
        claimed[i] =
            pages[i].pack == pages[first].pack && pages[i].slot == pages[first].slot + (i - first);
        end = claimed[i] ? i + 1 : end;
    }
    return end;
}

static char *fetch(const struct reader *reader, const struct saved_page *pages, size_t count,
                   char *buffer)
{
    bool claimed[RUN_PAGES] = {false};
    for (size_t i = 0; i < count; i++)
        if (!claimed[i] && !read_span(reader, &pages[i], claim_span(pages, i, count, claimed) - i,
                                      buffer + i * PAGE))
            return pack_error(reader, pages[i].pack, "cannot be read: ", errno ? errno : ENODATA);
    for (size_t i = 0; i < count; i++)
        if (!digests_match(digest_of(buffer + i * PAGE, PAGE), pages[i].digest))
            return pack_error(reader, pages[i].pack, "is damaged: a page's checksum is wrong", 0);
    return NULL;
}

static char *read_run(void *context, size_t task, char *buffer)
{
    const struct reader *reader = context;
    const struct saved_run *run = &reader->manifest->runs.items[task];
    const struct saved_page *pages = &reader->manifest->pages.items[run->first_page];
    char *problem = fetch(reader, pages, run->pages, buffer);
    for (size_t first = 0, end; !problem && reader->sink && first < run->pages; first = end) {
        for (end = first + 1; end < run->pages; end++)
            if (pages[end].address != pages[end - 1].address + PAGE)
                break;
        if (!reader->sink(reader->context, run, pages[first].address, buffer + first * PAGE,
                          end - first, buffer + RUN_PAGES * PAGE))
            problem = format("the job's memory cannot be filled: %m");
    }
    return problem;
}

char *pages_read(struct directory directory, const struct manifest *manifest, page_sink *sink,
                 void *context)
{
    struct reader reader = {directory, manifest,
                            allocate(manifest->packs.count + 1, sizeof *reader.packs), sink,
                            context};
    char *problem = NULL;
    size_t opened = 0;
    while (!problem && opened < manifest->packs.count)
        problem = open_pack(&reader, opened++);
    if (!problem)
        problem = run_in_parallel(
            &(struct parallel_work){sink ? "restoring" : "verifying", manifest->runs.count,
                                    manifest->pages.count * PAGE, read_run, &reader});
    while (opened-- > 0) {
        close(reader.packs[opened].cached);
        close(reader.packs[opened].direct);
    }
    free(reader.packs);
    return problem;
}
