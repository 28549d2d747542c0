// The set of journals that a recorder writes.
#include "journals.h"

#include "image/cleanup.h"
#include "image/files.h"
#include "image/store/directory.h"
#include "input.h"
#include "sweep.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define journal_for_each(each) \
    for (struct journal *each = LIST_FIRST(&journals); each; each = LIST_NEXT(each, link))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, journal) journals; // the one with the newest segment comes first
static bool are_closed;
static uint64_t changes; // counts changes to that list, and new segments
static _Atomic bool exist, have_begun;
// Most nodes of a large job record nothing. They skip heartbeats and sweeps, to spare the server.
static _Atomic bool are_in_use;

// The heartbeat has its own descriptors and lock, so that a long copy cannot delay it.
static pthread_mutex_t heartbeat_lock = PTHREAD_MUTEX_INITIALIZER;
static TABLE_OF(int) heartbeat_files;

bool journals_exist(void)
{
    return exist;
}

bool journals_have_begun(void)
{
    return have_begun;
}

static void publish(void)
{
    changes++;
    pthread_mutex_lock(&heartbeat_lock);
    table_for_each (fd, heartbeat_files)
        close(*fd);
    heartbeat_files.count = 0;
    journal_for_each (journal)
        *table_add(heartbeat_files, 1) = fcntl(journal->segment.records, F_DUPFD_CLOEXEC, 0);
    pthread_mutex_unlock(&heartbeat_lock);
    exist = !LIST_EMPTY(&journals) || are_closed;
}

void journals_heartbeat(void)
{
    WITH_MUTEX(&heartbeat_lock);
    table_for_each (fd, heartbeat_files)
        if (are_in_use)
            futimens(*fd, NULL);
}

static void drop(struct journal *journal, bool has_ended)
{
    LIST_REMOVE(journal, link);
    input_stop_logging(journal);
    journal_close(journal, has_ended);
    publish();
}

static void drop_deleted(void)
{
    for (struct journal *journal = LIST_FIRST(&journals), *next; journal; journal = next) {
        next = LIST_NEXT(journal, link);
        if (facts_at(journal->segment.records, "").state.links == 0)
            drop(journal, false);
    }
}

static struct journal *find(const struct request *request)
{
    const struct file_facts wanted = facts_at(AT_FDCWD, request->path);
    journal_for_each (journal) {
        const struct file_facts directory = facts_at(journal->directory, "");
        if (journal->lineage == request->lineage && is_same_inode(&directory, &wanted))
            return journal;
    }
    return NULL;
}

static void drop_oldest(void)
{
    int count = 0;
    journal_for_each (journal) {
        if (++count > MOST_JOURNALS) {
            segment_write_gap(&journal->segment, "any file",
                              "the job has been saved to 64 other directories since");
            drop(journal, false);
            return;
        }
    }
}

struct reply journals_begin(const struct request *request, int part)
{
    WITH_MUTEX(&lock);
    if (are_closed)
        return (struct reply){.error = EPIPE};
    drop_deleted();
    struct journal *journal = find(request);
    const bool is_new = !journal;
    int error = is_new ? 0 : journal_next_segment(journal, part);
    if (is_new && !(journal = journal_open(request->path, request->lineage, part,
                                           request->flags & BEGIN_AT_RESTART)))
        return (struct reply){.error = errno};
    if (error)
        return (struct reply){.error = error};
    if (!is_new)
        LIST_REMOVE(journal, link);
    journal_for_each (other) {
        journal_mention(journal, other);
        if (is_new)
            journal_mention(other, journal);
    }
    LIST_INSERT_HEAD(&journals, journal, link);
    have_begun = true;
    if (part == 0) // the first node's heartbeat always shows that the job is running
        are_in_use = true;
    error = input_log_to(journal, journal->segment.folder);
    const struct reply reply = {error, (int64_t)journal->segment.number,
                                .began = journal->segment.began};
    drop_oldest();
    publish();
    return reply;
}

void journals_cancel(const struct request *request, int part)
{
    WITH_MUTEX(&lock);
    struct journal *journal = find(request);
    if (journal && journal->segment.number == 1) { // no checkpoint needs any of it
        drop(journal, false);
        scoped char *path = journal_path(request->path, request->lineage, part);
        journal_prune(path, UINT64_MAX);
    } else if (journal) {
        journal_drop_copies(journal);
    }
}

// Changes to the checkpoints themselves are not recorded. A program may delete its old ones.
static bool is_part_of_checkpoint(const char *path)
{
    journal_for_each (journal) {
        const char *rest = path_below(path, journal->home);
        char entry[NAME_MAX + 1] = "";
        if (rest && sscanf(rest, "/%255[^/]", entry) == 1 && is_checkpoint_entry(entry))
            return true;
    }
    return false;
}

// Only the first journal has just begun a segment, and a rollback uses only that journal's copies.
struct reply journals_record(const struct request *request)
{
    WITH_MUTEX(&lock);
    struct reply all = {.error = are_closed ? EPIPE : 0};
    struct journal *first = is_part_of_checkpoint(request->path) ? NULL : LIST_FIRST(&journals);
    if (first) {
        are_in_use = true;
        all = journal_record(first, request);
    }
    for (struct journal *other = first; other && (other = LIST_NEXT(other, link));) {
        struct request plain = *request;
        plain.flags &= ~CHANGE_IS_OPEN;
        const struct reply reply = journal_record(other, &plain);
        all.error = all.error || !(request->flags & CHANGE_IS_ROLLBACK) ? all.error : reply.error;
        all.value = request->flags & CHANGE_IS_ROLLBACK ? all.value : max64(all.value, reply.value);
    }
    return all;
}

int journals_sync(void)
{
    int error = 0;
    WITH_MUTEX(&lock);
    journal_for_each (journal) {
        const int own = journal_sync(journal);
        error = error ? error : own;
    }
    return error;
}

void journals_resume(void)
{
    WITH_MUTEX(&lock);
    journal_for_each (journal)
        table_for_each (name, journal->active)
            (*name)->is_rolled_back = false;
}

int journals_log_input(void)
{
    int error = 0;
    WITH_MUTEX(&lock);
    journal_for_each (journal)
        error = error ? error : input_log_to(journal, journal->segment.folder);
    return error;
}

// Returns a descriptor of the records for the caller to sync outside the lock, or -1.
static int records_to_sync(struct journal *journal)
{
    struct segment *segment = &journal->segment;
    if (!segment->has_unsynced_records || segment->pending.count ||
        segment->length == journal->swept_length)
        return -1;
    journal->swept_length = segment->length;
    if (segment->is_on_disk)
        return fcntl(segment->records, F_DUPFD_CLOEXEC, 0);
    segment_write(segment, true);
    return -1;
}

static struct journal *journal_at(int index)
{
    journal_for_each (journal)
        if (index-- == 0)
            return journal;
    return NULL;
}

// Returns false if there is no such journal.
static bool sweep_one(int index, const pid_t *roots)
{
    struct sweep sweep;
    pthread_mutex_lock(&lock);
    const uint64_t before = changes;
    struct journal *journal = journal_at(index);
    const int records = journal ? records_to_sync(journal) : -1;
    if (journal)
        sweep_begin(&sweep, journal);
    pthread_mutex_unlock(&lock);
    if (!journal)
        return false;
    if (records >= 0) {
        fdatasync(records);
        close(records);
    }
    sweep_look(&sweep, roots);
    WITH_MUTEX(&lock);
    sweep_end(&sweep, changes == before ? journal : NULL);
    return true;
}

void journals_sweep(const pid_t *roots)
{
    if (!are_in_use)
        return;
    pthread_mutex_lock(&lock);
    drop_deleted();
    pthread_mutex_unlock(&lock);
    for (int index = 0; sweep_one(index, roots);)
        index++;
}

void journals_close(bool has_ended)
{
    WITH_MUTEX(&lock);
    are_closed = true;
    for (struct journal *journal = LIST_FIRST(&journals), *next; journal; journal = next) {
        next = LIST_NEXT(journal, link);
        drop(journal, has_ended);
    }
}
