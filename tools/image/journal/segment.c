// Writes the segments of a journal.
#include "segment.h"

#include "image/files.h"
#include "image/store/directory.h"
#include "state.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// The records file is extended with zeros ahead of its records. A sync then has no metadata to
// write, and a full disk leaves room for the gap record that reports it.
enum { GAP_ROOM = 8 << 10, LEAST_GROWTH = 16 << 10, MOST_GROWTH = 1 << 20 };

char *journal_path(const char *directory, uint64_t lineage, int part)
{
    return format("%s/" JOURNAL_PREFIX "%016" PRIx64 "/part-%d", directory, lineage, part);
}

uint64_t journal_last_segment(const char *journal)
{
    uint64_t last = 0;
    for_each_number (number, journal)
        last = *number;
    return last;
}

void journal_prune(const char *journal, uint64_t first_needed)
{
    for_each_number (number, journal) {
        scoped char *path = format("%s/%d", journal, *number);
        if ((uint64_t)*number < first_needed)
            remove_tree(path);
    }
    char parent[PATH_MAX];
    if (rmdir(journal) == 0)
        rmdir(parent_path(journal, parent));
}

struct stored_name stored_name(uint64_t number)
{
    struct stored_name name;
    snprintf(name.text, sizeof name.text, "%" PRIu64, number);
    return name;
}

uint64_t record_checksum(const struct journal_record *record)
{
    return digest_of(&record->kind, record->size - offsetof(struct journal_record, kind)).low;
}

uint64_t final_checksum(const struct final_state *final)
{
    return digest_of(&final->state, sizeof final->state).low;
}

static bool make_room(struct segment *segment, uint64_t length)
{
    if (length + GAP_ROOM <= segment->room)
        return true;
    const int64_t growth = min64(max64((int64_t)length, LEAST_GROWTH), MOST_GROWTH);
    const uint64_t room = round_up((int64_t)length + growth, PAGE);
    scoped char *zeros = allocate(1, room - segment->room);
    const bool grown = write_at(segment->records, zeros, room - segment->room, segment->room);
    if (grown)
        segment->room = room;
    return grown;
}

static bool create_records(struct segment *segment, bool restarts)
{
    segment->records =
        openat(segment->folder, RECORDS_FILE, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    const struct journal_segment_header header = {JOURNAL_MAGIC,
                                                  JOURNAL_VERSION,
                                                  .begins_with_restart = restarts,
                                                  .boot = this_boot(),
                                                  .mount = mount_of(segment->folder),
                                                  .network = this_network(),
                                                  .began = segment->began};
    return segment->records >= 0 && make_room(segment, segment->length) &&
           write_at(segment->records, &header, sizeof header, 0);
}

// Closes a segment. A length in the header guarantees that all records up to it are on disk.
static void seal(int records, uint64_t length, bool has_successor)
{
    struct journal_segment_header header;
    if (fdatasync(records) == 0 && read_at(records, &header, sizeof header, 0) == sizeof header) {
        header.length = length;
        header.has_successor = has_successor;
        write_at(records, &header, sizeof header, 0);
    }
    close(records);
}

static void continue_from(struct segment *segment, struct segment *earlier)
{
    if (earlier->earlier_records >= 0)
        segment_write(earlier, true);
    close(earlier->earlier_records);
    segment->earlier_records = earlier->records;
    segment->earlier_length = earlier->length;
    free(earlier->pending.items);
}

bool segment_create(struct segment *segment, const char *journal, bool restarts,
                    struct segment *earlier)
{
    *segment = (struct segment){.number = journal_last_segment(journal) + 1,
                                .began = wall_time(),
                                .records = -1,
                                .earlier_records = -1,
                                .length = sizeof(struct journal_segment_header),
                                .has_unsynced_records = true,
                                .has_unsynced_entries = true};
    scoped char *path = format("%s/%" PRIu64, journal, segment->number);
    const bool is_ours = make_parents(AT_FDCWD, path, 0700) && mkdir(path, 0700) == 0;
    segment->folder = is_ours ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    const bool made = segment->folder >= 0 && create_records(segment, restarts);
    const int error = errno;
    if (made && earlier) {
        continue_from(segment, earlier);
    } else if (!made && is_ours) {
        close(segment->records);
        close(segment->folder);
        remove_tree(path);
        journal_prune(journal, 0);
    }
    errno = error;
    return made;
}

uint64_t segment_add(struct segment *segment, struct journal_record record, const char *path,
                     const char *data)
{
    const bool has_bytes = record.kind == RECORD_COPY && !record.stored;
    const char *text = has_bytes ? "" : data;
    const size_t count = has_bytes ? record.end - record.start : 0;
    assert(segment->length % 8 == 0 && segment->pending.count % 8 == 0);
    const uint64_t place = segment->length + segment->pending.count;
    record.size = round_up((int64_t)(sizeof record + strlen(path) + strlen(text) + count + 3), 8);
    record.time = wall_time();
    struct journal_record *added = (void *)table_add(segment->pending, record.size);
    *added = record;
    memcpy(stpcpy(stpcpy((char *)(added + 1), path) + 1, text) + 1, data, count);
    added->checksum = record_checksum(added);
    return place;
}

static bool sync_entries(struct segment *segment)
{
    const int folder = segment->folder;
    if (!sync_at(folder, "."))
        return false;
    segment->has_unsynced_entries = false;
    segment->is_on_disk =
        segment->is_on_disk ||
        (sync_at(folder, "..") && sync_at(folder, "../..") && sync_at(folder, "../../.."));
    return segment->is_on_disk;
}

static bool write_pending(struct segment *segment)
{
    if (!write_at(segment->records, segment->pending.items, segment->pending.count,
                  segment->length))
        return false;
    segment->length += segment->pending.count;
    segment->has_unsynced_records |= segment->pending.count > 0;
    segment->pending.count = 0;
    return true;
}

bool segment_write(struct segment *segment, bool syncs)
{
    if ((syncs && segment->has_unsynced_entries && !sync_entries(segment)) ||
        !make_room(segment, segment->length + segment->pending.count) || !write_pending(segment))
        return false;
    if (!syncs || !segment->has_unsynced_records)
        return true;
    if (fdatasync(segment->records))
        return false;
    segment->has_unsynced_records = false;
    if (segment->earlier_records >= 0)
        seal(segment->earlier_records, segment->earlier_length, true);
    segment->earlier_records = -1;
    return true;
}

// If even the gap cannot be written, the magic is erased so that the segment counts as damaged.
void segment_write_gap(struct segment *segment, const char *path, const char *reason)
{
    static const char no_magic[sizeof JOURNAL_MAGIC - 1];
    segment_add(segment, (struct journal_record){.kind = RECORD_GAP}, path, reason);
    sync_entries(segment);
    if (!write_pending(segment) || fdatasync(segment->records))
        write_at(segment->records, no_magic, sizeof no_magic, 0);
}

void segment_set_final(struct segment *segment, uint64_t record, const struct file_state *state)
{
    struct final_state final = {0};
    if (state) {
        final.state = *state;
        final.checksum = final_checksum(&final);
    }
    if (record < segment->length)
        write_at(segment->records, &final, sizeof final, record);
}

void segment_close(struct segment *segment)
{
    segment_write(segment, true);
    seal(segment->records, segment->length, false);
    close(segment->earlier_records);
    close(segment->folder);
    free(segment->pending.items);
}
