// Places in a file, and copies between them and the packed form of their data.
#pragma once

#include "datatype/runs.h"

// Memory that grows. Zeroed, it is empty.
struct room {
    char *bytes;
    int64_t size;
};

// At least so many bytes, with the contents kept. Other ranks may be counting on the caller, so a
// lack of memory ends the job.
void *room_reserve(struct room *room, int64_t size) __attribute__((returns_nonnull));

// Runs in rising order, none of which overlap. Zeroed, it is empty.
struct run_list {
    struct room room;
    int64_t length; // entries
    int64_t bytes;
};

static inline struct runs *run_list_entries(const struct run_list *list)
{
    return (struct runs *)list->room.bytes;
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

// A part of a file, in memory.
struct image {
    char *bytes;
    int64_t start, end;
};

void image_scatter(struct image image, const struct runs *runs, int64_t entries,
                   const char *packed);
// Stops at the end of the image, and returns how many bytes it copied.
int64_t image_gather(struct image image, const struct runs *runs, int64_t entries, char *packed);
