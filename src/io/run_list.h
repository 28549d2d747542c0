// Lists of runs (contiguous ranges of a file), and buffers for their data. Private to this folder.
#pragma once

#include "datatype/runs.h"

// A buffer that grows. A zeroed one is empty.
struct io_buffer {
    char *bytes;
    int64_t size;
};

// Grows the buffer to at least `size` bytes, keeping its contents. Running out of memory ends the
// job, because other ranks may be waiting for the caller in a collective access.
void *io_buffer_reserve(struct io_buffer *buffer, int64_t size) __attribute__((returns_nonnull));

// Runs in increasing order, without overlap. Each entry is a strided series. Zeroed, it is empty.
struct run_list {
    struct io_buffer buffer;
    int64_t length; // entries
    int64_t bytes;
};

static inline struct runs *run_list_entries(const struct run_list *list)
{
    return (struct runs *)list->buffer.bytes;
}

static inline int64_t runs_last(const struct runs *runs)
{
    return runs->offset + (runs->count - 1) * runs->stride;
}

static inline int64_t runs_end(const struct runs *runs)
{
    return runs_last(runs) + runs->length;
}

static inline int64_t run_list_start(const struct run_list *list)
{
    return run_list_entries(list)->offset;
}

static inline int64_t run_list_end(const struct run_list *list)
{
    return runs_end(&run_list_entries(list)[list->length - 1]);
}

static inline void run_list_clear(struct run_list *list)
{
    list->length = list->bytes = 0;
}

void run_list_add(struct run_list *list, struct runs runs);

// A copy in memory of the file's bytes from `start` to `end`.
struct image {
    char *bytes;
    int64_t start, end;
};

// Copies packed data to the places of the runs in the image.
void image_scatter(struct image image, const struct runs *runs, int64_t entries,
                   const char *packed);
// The reverse. Stops at the end of the image, and returns the number of bytes copied.
int64_t image_gather(struct image image, const struct runs *runs, int64_t entries, char *packed);
