// Builds run lists, and copies data between an image of the file and its packed form.
#include "io/run_list.h"

#include "base/fatal.h"
#include "datatype/kernels.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

void *io_buffer_reserve(struct io_buffer *buffer, int64_t size)
{
    if (buffer->bytes && size <= buffer->size)
        return buffer->bytes;
    buffer->size = max64(max64(size, CACHE_LINE), buffer->size + buffer->size / 2);
    buffer->bytes = realloc(buffer->bytes, buffer->size);
    if (!buffer->bytes)
        fatal(MPI_ERR_NO_MEM, "out of memory for a file buffer of %lld bytes",
              (long long)buffer->size);
    return buffer->bytes;
}

// Merges one run into the last entry, if it is adjacent or continues that entry's stride.
static bool join(struct runs *last, struct runs run)
{
    if (last->count == 1 && runs_end(last) == run.offset) {
        last->length += run.length;
        return true;
    }
    const int64_t stride = run.offset - runs_last(last);
    if (last->length != run.length || (last->count > 1 && last->stride != stride))
        return false;
    last->stride = stride;
    last->count++;
    return true;
}

void run_list_add(struct run_list *list, struct runs runs)
{
    assert(!list->length || runs.offset >= run_list_end(list));
    list->bytes += runs.count * runs.length;
    if (list->length && runs.count == 1 && join(&run_list_entries(list)[list->length - 1], runs))
        return;
    struct runs *entries = io_buffer_reserve(&list->buffer, (list->length + 1) * sizeof runs);
    entries[list->length++] = runs;
}

void image_scatter(struct image image, const struct runs *runs, int64_t entries, const char *packed)
{
    for (const struct runs *end = runs + entries; runs < end; runs++) {
        assert(runs->offset >= image.start);
        copy_runs(image.bytes + (runs->offset - image.start), runs->stride, packed, runs->length,
                  runs->length, runs->count);
        packed += runs->count * runs->length;
    }
}

int64_t image_gather(struct image image, const struct runs *runs, int64_t entries, char *packed)
{
    int64_t done = 0;
    for (const struct runs *end = runs + entries; runs < end && runs->offset < image.end; runs++) {
        const char *first = image.bytes + (runs->offset - image.start);
        const int64_t room = image.end - runs->offset;
        const int64_t whole = runs_end(runs) <= image.end ? runs->count
                              : room < runs->length       ? 0
                                                    : (room - runs->length) / runs->stride + 1;
        copy_runs(packed + done, runs->length, first, runs->stride, runs->length, whole);
        done += whole * runs->length;
        const int64_t part = whole < runs->count ? room - whole * runs->stride : 0;
        if (part > 0) {
            memcpy(packed + done, first + whole * runs->stride, part);
            done += part;
        }
    }
    return done;
}
