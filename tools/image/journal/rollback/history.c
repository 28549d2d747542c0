// Reads a node's journal.
#include "history.h"

#include "common/clock.h"
#include "image/files.h"
#include "image/journal/segment.h"
#include "image/journal/state.h"
#include "image/report.h"
#include "image/store/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

// The old path must be gone, or be a symbolic link to the new one.
static bool has_moved(const char *old, const char *new)
{
    char real[PATH_MAX];
    return realpath(old, real) ? strcmp(old, new) != 0 && strcmp(real, new) == 0 : errno == ENOENT;
}

struct relocation relocation_between(const char *old_home, const char *new_home)
{
    struct relocation found = {0};
    scoped char *old = format("%s", old_home), *new = format("%s", new_home);
    for (char *a, *b;
         (a = strrchr(old, '/')) > old && (b = strrchr(new, '/')) > new && !strcmp(a, b);) {
        *a = *b = '\0';
        if (!has_moved(old, new))
            break;
        snprintf(found.from, sizeof found.from, "%s", old);
        snprintf(found.to, sizeof found.to, "%s", new);
    }
    return found;
}

char *relocate(const struct relocation *relocation, const char *path)
{
    const char *rest = *relocation->from ? path_below(path, relocation->from) : NULL;
    return rest ? format("%s%s", relocation->to, rest) : format("%s", path);
}

static void note_problem(struct history *history, char *sentence)
{
    if (history->problem)
        free(sentence);
    else
        history->problem = sentence;
}

// Returns NULL at the end of the records, or at one that a power failure has left incomplete.
static const struct journal_record *record_at(const struct past_segment *segment)
{
    const struct journal_record *record = (const void *)(segment->bytes + segment->length);
    const uint64_t room = segment->size - segment->length;
    if (room < sizeof *record || record->size < sizeof *record + 2 || record->size > room ||
        record->size % 8 || record->checksum != record_checksum(record))
        return NULL;
    const char *path = (const char *)(record + 1), *last = (const char *)record + record->size - 1;
    return !*last && path + strlen(path) < last ? record : NULL;
}

static void add_record(struct history *history, const struct journal_record *record, char *path,
                       const char *text, size_t segment)
{
    const size_t sequence = history->records.count;
    *table_add(history->records, 1) = (struct past_record){record, path, text, segment, sequence};
}

static void add_other(struct history *history, char *home)
{
    for (size_t i = 0; i < history->others.count; i++)
        if (strcmp(history->others.items[i], home) == 0)
            return free(home);
    words_take(&history->others, home);
}

static void read_records(struct history *history, size_t index, const char *home)
{
    struct past_segment *segment = &history->segments.items[index];
    struct relocation relocation = {0};
    for (const struct journal_record *record; (record = record_at(segment));) {
        const char *path = (const char *)(record + 1), *text = path + strlen(path) + 1;
        segment->length += record->size;
        if (record->kind == RECORD_HOME && !*relocation.from)
            relocation = relocation_between(path, home);
        else if (record->kind == RECORD_OTHER)
            add_other(history, relocate(&relocation, path));
        else if (record->kind == RECORD_GAP)
            note_problem(history,
                         format("the job's change to '%s' was not recorded: %s", path, text));
        else
            add_record(history, record, relocate(&relocation, path), text, index);
    }
}

// Returns NULL, or what is wrong with the records file.
static const char *read_segment(struct history *history, size_t index, const char *home)
{
    struct past_segment *segment = &history->segments.items[index];
    struct journal_segment_header *header = &segment->header;
    scoped char *path = format("%s/" RECORDS_FILE, segment->folder);
    scoped_fd const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return "is missing";
    const struct file_state state = facts_at(fd, "").state;
    const uint64_t size = state.size;
    void *bytes =
        size < sizeof *header ? MAP_FAILED : mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes != MAP_FAILED) {
        segment->bytes = bytes;
        segment->size = size;
        memcpy(header, bytes, sizeof *header);
    }
    segment->last_alive = state.modified;
    segment->is_cached = header->boot == this_boot() && header->mount == mount_of(fd);
    segment->length = sizeof *header;
    if (memcmp(header->magic, JOURNAL_MAGIC, sizeof header->magic) != 0)
        return "is damaged";
    if (header->version > JOURNAL_VERSION)
        return "has a newer format than this Lucid's";
    read_records(history, index, home);
    return header->length && header->length != segment->length ? "is damaged" : NULL;
}

static int by_path(const void *left, const void *right)
{
    const struct past_record *a = left, *b = right;
    const int by_name = strcmp(a->path, b->path);
    if (by_name)
        return by_name;
    return a->segment != b->segment ? COMPARE(a->segment, b->segment)
                                    : COMPARE(a->sequence, b->sequence);
}

static int by_identity(const void *left, const void *right)
{
    const struct past_record *a = *(struct past_record *const *)left;
    const struct past_record *b = *(struct past_record *const *)right;
    const uint64_t one = a->record->state.identity, other = b->record->state.identity;
    return one != other ? COMPARE(one, other) : COMPARE(a->sequence, b->sequence);
}

static void sort_records(struct history *history)
{
    table_sort(history->records, by_path);
    history->by_file.count = 0;
    table_for_each (each, history->records)
        if (S_ISREG(each->record->state.mode))
            *table_add(history->by_file, 1) = each;
    table_sort(history->by_file, by_identity);
}

static int compare_path(const void *path, const void *record)
{
    return strcmp(path, ((const struct past_record *)record)->path);
}

static int compare_identity(const void *identity, const void *record)
{
    const struct past_record *past = *(struct past_record *const *)record;
    return COMPARE(*(const uint64_t *)identity, past->record->state.identity);
}

const struct past_record *history_of_path(const struct history *history, const char *path)
{
    const struct past_record *found = table_search(path, history->records, compare_path);
    while (found && found > history->records.items && compare_path(path, found - 1) == 0)
        found--;
    return found;
}

struct past_record *const *history_of_file(const struct history *history, uint64_t identity)
{
    struct past_record *const *found = table_search(&identity, history->by_file, compare_identity);
    while (found && found > history->by_file.items && compare_identity(&identity, found - 1) == 0)
        found--;
    return found;
}

// Searches for files whose records a power failure may have lost: our own files that were created
// during the segment, and last changed between its last record and the end of a lease.
struct search {
    const struct history *history;
    size_t segment;
    int64_t born, from, until;
    struct words found;
};

static void find_unrecorded(struct search *search, const char *path)
{
    scoped_dir DIR *folder = opendir(path);
    for (const struct dirent *entry; (entry = next_entry(folder));) {
        scoped char *child = format("%s/%s", path, entry->d_name);
        const struct file_facts facts = facts_at(AT_FDCWD, child);
        const struct past_record *known = history_of_path(search->history, child);
        const bool is_young = facts.born > search->born && !is_checkpoint_entry(entry->d_name);
        const bool is_recorded = known && known->segment <= search->segment;
        const bool is_lost = is_young && !is_recorded && facts.owner == geteuid() &&
                             facts.state.changed >= search->from &&
                             facts.state.changed <= search->until;
        if (is_lost)
            words_add(&search->found, child);
        if (S_ISDIR(facts.state.mode) && is_young && (is_lost || is_recorded))
            find_unrecorded(search, child);
    }
}

static const struct journal_record unrecorded = {.kind = RECORD_NAME};

// The recorder syncs several times a second, so it loses records only if its host goes down during
// a lease or just after. Files that were created in that interval are assumed to be the job's.
static void infer_lost_records(struct history *history, size_t index)
{
    const struct past_segment *segment = &history->segments.items[index];
    struct search search = {history, index, .born = segment->header.began};
    table_for_each (each, history->records)
        if (each->segment == index)
            search.from = max64(search.from, each->record->time - FILE_CLOCK_LAG);
    table_for_each (each, history->records) {
        search.until = each->record->end + SECOND;
        if (each->segment == index && each->record->kind == RECORD_LEASE &&
            each->record->end > search.from)
            find_unrecorded(&search, each->path);
    }
    for (size_t i = 0; i < search.found.count; i++)
        add_record(history, &unrecorded, format("%s", search.found.items[i]), "", index);
    words_free(&search.found);
    sort_records(history);
}

static bool may_have_lost_records(const struct past_segment *segment)
{
    return segment->header.version && !segment->header.length && !segment->is_cached;
}

// A power failure can lose or damage a segment that was never synced. That is harmless, as the job
// had changed nothing in it. A segment must exist only if the one before has `has_successor`.
void history_load(struct history *history, struct journal_place place)
{
    *history = (struct history){0};
    scoped char *journal = journal_path(place.home, place.lineage, place.part);
    const uint64_t last = journal_last_segment(journal);
    bool must_exist = true;
    for (uint64_t number = place.segment; number <= last || must_exist; number++) {
        const size_t index = history->segments.count;
        struct past_segment *segment = table_add(history->segments, 1);
        segment->folder = format("%s/%lu", journal, number);
        const char *problem = read_segment(history, index, place.home);
        if (!problem && index == 0 && segment->header.began != place.began)
            problem = "belongs to another checkpoint";
        if (problem && (must_exist || segment->header.version))
            note_problem(history, format("%s/" RECORDS_FILE " %s", segment->folder, problem));
        must_exist = !problem && segment->header.has_successor;
    }
    sort_records(history);
    for (size_t i = 0; i < history->segments.count; i++)
        if (may_have_lost_records(&history->segments.items[i]))
            infer_lost_records(history, i);
}

// The inferred records are written now, since a later restart could not infer them again.
void history_repair(struct history *history)
{
    table_for_each (past, history->segments) {
        struct segment segment = {
            .earlier_records = -1, .length = past->length, .room = past->length};
        table_for_each (each, history->records)
            if (each->record == &unrecorded && &history->segments.items[each->segment] == past)
                segment_add(&segment, unrecorded, each->path, "");
        if (segment.pending.count == 0)
            continue;
        scoped char *path = format("%s/" RECORDS_FILE, past->folder);
        segment.records = open(path, O_WRONLY | O_CLOEXEC);
        if (segment.records < 0 || !segment_write(&segment, true))
            give_up("cannot write %s: %m", path);
        close(segment.records);
        set_modified(path, past->last_alive);
        free(segment.pending.items);
    }
}

void history_free(struct history *history)
{
    table_for_each (segment, history->segments) {
        free(segment->folder);
        if (segment->bytes)
            munmap((void *)segment->bytes, segment->size);
    }
    table_for_each (each, history->records)
        free(each->path);
    free(history->segments.items);
    free(history->records.items);
    free(history->by_file.items);
    words_free(&history->others);
    free(history->problem);
}
