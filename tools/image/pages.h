// The store of pages. Each is known by its digest, so one that is already in the directory, from
// this checkpoint or the one before, is not written again.
#pragma once

#include "directory.h"

// Pages to save: they lie in `fd`, at offsets that are their addresses.
struct source {
    enum owner_kind owner_kind;
    uint32_t owner;
    int fd;
    bool keeps_zeros; // they will be laid over something that is not zeros
    uint64_t start, end;
};

typedef TABLE_OF(struct source) source_list;

// Appends any range of whole pages, in pieces that are no longer than a run.
void sources_add(source_list *sources, struct source source);

// Fills in the manifest's runs, pages and packs. Returns how many bytes it wrote and synced.
uint64_t pages_write(struct directory directory, struct manifest *manifest,
                     const source_list *sources);

// Takes `count` pages at consecutive addresses. It is called in several threads at once, and has
// room for a run at `spare`. Returns false, with errno set, to end the reading.
typedef bool page_sink(void *context, const struct saved_run *run, uint64_t address,
                       const char *pages, size_t count, char *spare);

// Reads and verifies every page, and gives them to the sink, if there is one. Returns NULL, or an
// allocated sentence that names the file at fault.
char *pages_read(struct directory directory, const struct manifest *manifest, page_sink *sink,
                 void *context);
