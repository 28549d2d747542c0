// Reads a checkpoint's pages from their packs, and checks each against its digest.
#include "common.h"
#include "crew.h"
#include "files.h"
#include "pages.h"
#include "report.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct reader {
    struct directory directory;
    const struct manifest *manifest;
    int *packs; // beside the manifest's
    page_sink *sink;
    void *context;
};

static char *blame(const struct reader *reader, uint64_t pack, const char *what, int error)
{
    return format("%s/%s %s%s", reader->directory.path, entry_name(pack, PACK_SUFFIX), what,
                  error ? strerror(error) : "");
}

static char *open_pack(struct reader *reader, size_t index)
{
    const struct saved_pack *pack = &reader->manifest->packs.items[index];
    const int fd = reader->packs[index] =
        openat(reader->directory.fd, entry_name(pack->number, PACK_SUFFIX), O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return blame(reader, pack->number, "cannot be opened: ", errno);
    if (status.st_size < pack->stamp.size)
        return blame(reader, pack->number, "is truncated", 0);
    if (status.st_size > pack->stamp.size)
        return blame(reader, pack->number, "is damaged: it has the wrong length", 0);
    return NULL;
}

static int pack_fd(const struct reader *reader, uint64_t number)
{
    for (size_t i = 0; i < reader->manifest->packs.count; i++)
        if (reader->manifest->packs.items[i].number == number)
            return reader->packs[i];
    return -1;
}

static char *fetch(const struct reader *reader, const struct saved_page *pages, size_t count,
                   char *buffer)
{
    for (size_t first = 0, end; first < count; first = end) {
        const struct saved_page *page = &pages[first];
        for (end = first + 1; end < count; end++)
            if (pages[end].pack != page->pack || pages[end].slot != page->slot + (end - first))
                break;
        const size_t bytes = (end - first) * PAGE;
        if (read_at(pack_fd(reader, page->pack), buffer + first * PAGE, bytes,
                    (uint64_t)page->slot * PAGE) < bytes)
            return blame(reader, page->pack, "cannot be read: ", errno ? errno : ENODATA);
    }
    for (size_t i = 0; i < count; i++)
        if (!digests_match(digest_of(buffer + i * PAGE, PAGE), pages[i].digest))
            return blame(reader, pages[i].pack, "is damaged: a page's checksum is wrong", 0);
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
            problem = format("the job's memory cannot be filled: %s", strerror(errno));
    }
    return problem;
}

char *pages_read(struct directory directory, const struct manifest *manifest, page_sink *sink,
                 void *context)
{
    struct reader reader = {directory, manifest, allocate(manifest->packs.count + 1, sizeof(int)),
                            sink, context};
    char *problem = NULL;
    size_t opened = 0;
    while (!problem && opened < manifest->packs.count)
        problem = open_pack(&reader, opened++);
    if (!problem)
        problem =
            crew_run(&(struct crew_work){sink ? "restoring" : "verifying", manifest->runs.count,
                                         manifest->pages.count * PAGE, read_run, &reader});
    while (opened > 0)
        close(reader.packs[--opened]);
    free(reader.packs);
    return problem;
}

char *checkpoint_verify(struct directory directory, uint64_t number, struct manifest *manifest)
{
    const char *problem = directory_load(directory, number, manifest);
    return problem ? format("%s", problem) : pages_read(directory, manifest, NULL, NULL);
}

_Noreturn void checkpoint_refuse(struct directory directory, uint64_t number, const char *problem)
{
    const char *reason = format("%s", problem);
    for (const uint64_t *older = directory_list(directory); *older; older++) {
        if (*older >= number)
            continue;
        struct manifest manifest;
        char *damage = checkpoint_verify(directory, *older, &manifest);
        if (!damage)
            give_up("%s; the older checkpoint %lu is whole: use `lucid restart --from %lu %s`",
                    reason, *older, *older, directory.path);
        free(damage);
        manifest_free(&manifest);
    }
    give_up("%s; there is no older whole checkpoint", reason);
}
