// Reads a node's journal, from the segment of one checkpoint to the last.
#pragma once

#include "common.h"
#include "image/journal/format.h"
#include "image/store/manifest.h"

#include <limits.h>

struct past_segment {
    char *folder;
    struct journal_segment_header header;
    const char *bytes; // a mapping of its records file
    uint64_t size;
    uint64_t length;    // up to the end of its last whole record
    int64_t last_alive; // the recorder's last heartbeat
    bool is_cached;     // no reboot or remount since, so even its unsynced writes are there
};

struct past_record {
    const struct journal_record *record;
    char *path; // updated if its folder has been moved
    const char *text;
    size_t segment, sequence; // its segment's index, and its position among all records
};

struct history {
    TABLE_OF(struct past_segment) segments;
    TABLE_OF(struct past_record) records;   // sorted by path, and then from old to new
    TABLE_OF(struct past_record *) by_file; // those of regular files, by identity
    struct words others;                    // the job's other checkpoint directories
    char *problem; // NULL, or a sentence on why the files cannot be rolled back fully
};

// Identifies the segment that a checkpoint began.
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
// After a power failure, writes the records that history_load inferred. Calls give_up on failure.
void history_repair(struct history *history);
void history_free(struct history *history);

// Both return the first record of a path or regular file, or NULL. Its later records follow it.
const struct past_record *history_of_path(const struct history *history, const char *path);
struct past_record *const *history_of_file(const struct history *history, uint64_t identity);

// Calls give_up if the job that writes this journal is running, and waits if it is ending.
void await_end_of_job(struct journal_place place);

// The move of a folder that holds a job's files and checkpoints. The paths are empty if none moved.
struct relocation {
    char from[PATH_MAX], to[PATH_MAX];
};

// Finds the highest moved folder above the checkpoint directory, from its old and new paths.
struct relocation relocation_between(const char *old_home, const char *new_home);
// The caller frees the path.
char *relocate(const struct relocation *relocation, const char *path);
