// Reads a node's journal, from the segment of one checkpoint to the last.
#pragma once

#include "common.h"
#include "format.h"
#include "image/manifest.h"

struct past_segment {
    char *folder;
    struct segment_header header;
    const char *bytes; // a mapping of its records file
    uint64_t size;
    uint64_t length;    // up to the end of its last whole record
    int64_t last_alive; // when its recorder last showed that the job was running
    bool is_cached;     // what was written to it and never synced is there all the same
};

struct past_record {
    const struct journal_record *record;
    char *path; // where it lies today
    const char *text;
    size_t segment, order;
};

struct history {
    TABLE_OF(struct past_segment) segments;
    TABLE_OF(struct past_record) records;   // about files; by path, and then in order
    TABLE_OF(struct past_record *) by_file; // those of regular files, by identity
    struct words others;                    // the job's other checkpoint directories
    char *problem; // NULL, or why files cannot go back all the way; a sentence
};

// Where a checkpoint's segment is.
struct journal_place {
    const char *home;
    uint64_t lineage;
    int part;
    uint64_t segment;
    int64_t began;
};

static inline struct journal_place journal_place_of(const char *home,
                                                    const struct manifest *manifest, int part)
{
    return (struct journal_place){home, manifest->job.lineage, part, manifest->journal.segment,
                                  manifest->journal.began};
}

void history_load(struct history *history, struct journal_place place);
// After a loss of power, completes the segment that was being written. Gives up if it cannot.
void history_repair(struct history *history);
void history_free(struct history *history);

// The first record of a path or of a regular file, or NULL. The others follow it.
const struct past_record *history_of_path(const struct history *history, const char *path);
struct past_record *const *history_of_file(const struct history *history, uint64_t identity);
