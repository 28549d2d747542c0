// A checkpoint's manifest in memory: tables that describe everything, and say where each page lies.
#pragma once

#include "format.h"

#include <stdbool.h>
#include <stddef.h>

#define TABLE_OF(type)      \
    struct {                \
        type *items;        \
        size_t count, room; \
    }

// Adds `more` zeroed items, and gives the first. Pointers into the table are stale afterwards.
#define table_add(table, more)                                                                  \
    ((table).items =                                                                            \
         table_grow((table).items, &(table).count, &(table).room, more, sizeof *(table).items), \
     &(table).items[(table).count - (more)])
void *table_grow(void *items, size_t *count, size_t *room, size_t more, size_t size);

#define table_for_each(item, table)                        \
    for (__typeof__(*(table).items) *item = (table).items; \
         (table).count && item < (table).items + (table).count; item++)

// The rows that belong to one process.
#define table_for_process(item, table, index) \
    table_for_each (item, table)              \
        if (item->process == (index))

struct manifest {
    uint64_t number;
    uint64_t version; // that it was read in
    struct saved_job job;
    struct saved_journal journal;
#define TABLE(type, name) TABLE_OF(type) name;
    MANIFEST_TABLES(TABLE)
#undef TABLE
};

stored_bytes manifest_store(struct manifest *manifest, const void *bytes, size_t size);
stored_bytes manifest_store_text(struct manifest *manifest, const char *text);

static inline const char *manifest_text(const struct manifest *manifest, stored_bytes text)
{
    return text ? manifest->bytes.items + text : "";
}

// Returns how many bytes it wrote, or 0 with errno set.
uint64_t manifest_write(const struct manifest *manifest, int fd);
// Returns NULL, or what is wrong with the file, as a phrase such as "is truncated".
const char *manifest_read(struct manifest *manifest, int fd);
bool manifest_is_consistent(const struct manifest *manifest);
void manifest_free(struct manifest *manifest);

struct digest digest_of(const void *bytes, size_t size);
struct digest digest_with_avx2(const void *bytes, size_t size);

static inline bool digests_match(struct digest a, struct digest b)
{
    return a.low == b.low && a.high == b.high;
}

// "rank 3", or "rank 0 of spawned job 1". The text lasts until the next call.
const char *rank_name(int job, int rank);
