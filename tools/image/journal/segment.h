// Writes a journal's segments. Segment 7 of the first node is DIR/journal-LINEAGE/part-0/7.
#pragma once

#include "format.h"

#include "image/table.h"

// The caller frees the path.
char *journal_path(const char *directory, uint64_t lineage, int part);
// Returns the highest number of a segment, or 0 if there is none.
uint64_t journal_last_segment(const char *journal);
// Removes the segments before `first_needed`, and the journal's folders if they become empty.
void journal_prune(const char *journal, uint64_t first_needed);

struct segment {
    uint64_t number;
    int64_t began;
    int folder, records;
    int earlier_records; // of the previous segment, until this one is synced; else -1
    uint64_t earlier_length;
    uint64_t length, room;  // of the records file: what has been written, and what is allocated
    TABLE_OF(char) pending; // records that segment_write has yet to write
    uint64_t stored;        // how many copies and links have been numbered
    bool has_unsynced_records, has_unsynced_entries, is_on_disk;
};

// The functions below that return bool set errno if they fail.

// Creates the journal's next segment. Its first sync closes `earlier`, unless that is NULL.
bool segment_create(struct segment *segment, const char *journal, bool restarts,
                    struct segment *earlier);
// Adds a pending record, and returns its offset in the records file. `data` is its text, or the
// bytes of a RECORD_COPY that holds them itself.
uint64_t segment_add(struct segment *segment, struct journal_record record, const char *path,
                     const char *data);
// Writes the pending records. Files that they refer to must be synced already.
bool segment_write(struct segment *segment, bool syncs);
// Records a gap, in space that is reserved so that this works on a full disk.
void segment_write_gap(struct segment *segment, const char *path, const char *reason);
// Sets the final state of a RECORD_NAME. NULL clears it, when the job changes the path again.
void segment_set_final(struct segment *segment, uint64_t record, const struct file_state *state);
void segment_close(struct segment *segment);

uint64_t record_checksum(const struct journal_record *record);
uint64_t final_checksum(const struct final_state *final);

struct stored_name {
    char text[24];
};

struct stored_name stored_name(uint64_t number);
