// Where a journal's segments lie, and how one is written.
// Segment 7 of a job's first node is the folder DIR/journal-LINEAGE/part-0/7.
#pragma once

#include "format.h"

#include "image/manifest.h"

#define JOURNAL_PREFIX "journal-"

// The caller frees the path.
char *journal_path(const char *directory, uint64_t lineage, int part);
// Removes the segments before that one. The journal's own folders go with the last.
void journal_prune(const char *journal, uint64_t first_needed);

struct segment {
    uint64_t number;
    int64_t began;
    int folder, records;
    int earlier_records; // of the segment before, until this one is known to be on disk; or -1
    uint64_t earlier_length;
    uint64_t length, room;  // of the records file: what has been written, and what is allocated
    TABLE_OF(char) pending; // records that segment_write has yet to write
    uint64_t stored;        // how many copies and links have been numbered
    bool has_unsynced_records, has_unsynced_entries, is_on_disk;
};

// Those that return bool set errno if they fail.

// Makes the journal's next segment. It takes over from `earlier`, unless that is NULL.
bool segment_create(struct segment *segment, const char *journal, bool restarts,
                    struct segment *earlier);
// Returns where the record will lie.
uint64_t segment_add(struct segment *segment, struct journal_record record, const char *path,
                     const char *text);
// The same for a RECORD_COPY that holds its bytes.
void segment_add_copy(struct segment *segment, struct journal_record record, const char *path,
                      const char *bytes);
// Writes the pending records. Files that they refer to must be synced already.
bool segment_write(struct segment *segment, bool syncs);
// Records a gap, in the room that is kept for the purpose.
void segment_write_gap(struct segment *segment, const char *path, const char *reason);
// NULL says that the job may be changing the path again.
void segment_set_final(struct segment *segment, uint64_t record, const struct file_state *state);
void segment_close(struct segment *segment);

uint64_t record_checksum(const struct journal_record *record);
uint64_t final_checksum(const struct final_state *final);

struct stored_name {
    char text[24];
};

struct stored_name stored_name(uint64_t number);
