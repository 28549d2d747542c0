// Preserves the old bytes of files, by a hard link if possible and else by a copy. Both go into the
// current segment, the part of the file journal that began at the latest checkpoint or restart.
#include "journal.h"

#include "common/clock.h"
#include "image/files.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <unistd.h>

// A copy up to this size is stored inside its record, which takes one sync instead of three.
enum { LARGEST_COPY_IN_RECORD = 32 << 10 };

// A regular file whose old contents the current segment is responsible for.
struct inode {
    uint64_t device, number;
    uint64_t identity;    // tells it from a later file that reuses its inode number
    int64_t uncopied_end; // the bytes below this offset have not been copied yet
    uint64_t link;        // the number of the segment's hard link to it, or 0
    int copies;           // how many this segment has tried to make
    // The last copy, which the next segment reuses if the file is still in `copied_state`.
    uint64_t copy;
    int64_t copy_start;
    struct file_state copied_state;
    char path[];
};

// A device of 0 matches any device.
static int by_number(const void *left, const void *right)
{
    const struct inode *a = left, *b = right;
    if (a->number != b->number)
        return COMPARE(a->number, b->number);
    return a->device && b->device ? COMPARE(a->device, b->device) : 0;
}

static struct inode *find(const struct journal_tables *tables, uint64_t device, uint64_t number)
{
    struct inode *const *found =
        tfind(&(struct inode){device, .number = number}, &tables->inodes, by_number);
    return found ? *found : NULL;
}

static struct inode *inode_of(struct journal *journal, const char *path,
                              const struct file_facts *facts)
{
    struct inode *inode = find(&journal->current, facts->device, facts->inode);
    if (inode && inode->identity == facts->state.identity)
        return inode;
    if (inode) { // the file system has reused the inode number
        tdelete(inode, &journal->current.inodes, by_number);
        free(inode);
    }
    inode = allocate(1, sizeof *inode + strlen(path) + 1);
    *inode = (struct inode){facts->device, facts->inode, facts->state.identity,
                            .uncopied_end = facts->state.size};
    memcpy(inode->path, path, strlen(path) + 1);
    checked(tsearch(inode, &journal->current.inodes, by_number));
    return inode;
}

char *contents_find(const struct journal *journal, uint64_t number)
{
    const struct inode *inode = find(&journal->current, 0, number);
    if (inode && inode->link)
        return format("/proc/self/fd/%d/%s", journal->segment.folder,
                      stored_name(inode->link).text);
    return inode ? format("%s", inode->path) : NULL;
}

// Whether the earlier checkpoints, if any, can restore the file without a new copy: it has one
// name, which the previous segment recorded, and that segment copied it whole or saw it replaced.
static bool is_saved_for_earlier_checkpoints(const struct journal *journal, const char *path,
                                             const struct file_facts *facts)
{
    const struct name *name = name_find(&journal->earlier, path);
    const struct inode *inode = find(&journal->earlier, facts->device, facts->inode);
    const bool is_all_copied = inode && inode->uncopied_end == 0;
    return journal->segment.number == 1 ||
           (facts->state.links == 1 && name && (!name->is_original || is_all_copied));
}

// Whether a later write would change the file's times. It may not if it comes in the same tick of
// the file system's clock, or through a mapping.
static bool will_show_changes(uint32_t flags, const struct file_state *state)
{
    // A time in whole seconds suggests a coarse clock, which may count in steps of two seconds.
    const int64_t tick = state->changed % SECOND ? FILE_CLOCK_LAG : 2 * SECOND;
    return !(flags & CHANGE_IS_MAPPED) && wall_time() - state->changed > tick;
}

static bool reuse_copy(const struct journal *journal, const struct file_facts *facts, int64_t start,
                       int64_t end, uint64_t number)
{
    const struct inode *last = find(&journal->earlier, facts->device, facts->inode);
    return last && last->copy && last->copies == 1 && last->copy_start == start &&
           end == facts->state.size &&
           memcmp(&last->copied_state, &facts->state, sizeof facts->state) == 0 &&
           linkat(journal->earlier_folder, stored_name(last->copy).text, journal->segment.folder,
                  stored_name(number).text, 0) == 0;
}

static bool copy_into_record(struct journal *journal, struct journal_record record,
                             const char *path)
{
    char bytes[LARGEST_COPY_IN_RECORD];
    assert(record.end - record.start <= LARGEST_COPY_IN_RECORD);
    const size_t count = record.end - record.start;
    scoped_fd const int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || read_at(fd, bytes, count, record.start) < count)
        return false;
    segment_add(&journal->segment, record, path, bytes);
    return true;
}

static bool copy_into_file(struct journal *journal, struct journal_record record, const char *path,
                           const struct file_facts *facts, bool syncs)
{
    const int folder = journal->segment.folder;
    const struct stored_name name = stored_name(record.stored);
    journal->segment.has_unsynced_entries = true;
    if ((reuse_copy(journal, facts, record.start, record.end, record.stored) ||
         copy_to_new_file(folder, name.text, path, record.start, record.end)) &&
        (!syncs || sync_at(folder, name.text))) {
        segment_add(&journal->segment, record, path, "");
        return true;
    }
    const int error = errno;
    unlinkat(folder, name.text, 0);
    errno = error;
    return false;
}

// A copy starts at a block boundary, so that the file system can share blocks. A file's second copy
// takes all remaining bytes, so that a file written from back to front needs only two.
bool contents_keep(struct journal *journal, const char *path, const struct file_facts *facts,
                   int64_t from)
{
    const uint32_t flags = journal->request->flags;
    struct inode *inode = inode_of(journal, path, facts);
    journal->reply.value = inode->uncopied_end;
    if (from >= inode->uncopied_end)
        return true;
    struct journal_record record = {.kind = RECORD_COPY,
                                    .state = facts->state,
                                    .start = inode->copies++ ? 0 : from / PAGE * PAGE,
                                    .end = inode->uncopied_end};
    inode->uncopied_end = journal->reply.value = record.start; // a failed copy is not retried
    inode->copy = 0;
    // A provisional copy is one that only the checkpoint in progress needs. That checkpoint syncs
    // it later, before it commits, or deletes it on failure.
    const bool is_provisional =
        flags & CHANGE_IS_OPEN && is_saved_for_earlier_checkpoints(journal, path, facts);
    const bool is_rollback = flags & CHANGE_IS_ROLLBACK;
    journal->must_sync |= !is_provisional;
    if (record.end - record.start <= LARGEST_COPY_IN_RECORD && !is_rollback)
        return copy_into_record(journal, record, path);
    record.stored = ++journal->segment.stored;
    const bool shows_changes = will_show_changes(flags, &facts->state);
    journal->has_unsynced_copies |= is_rollback;
    if (!copy_into_file(journal, record, path, facts, !is_provisional && !is_rollback))
        return false;
    if (is_provisional)
        *table_add(journal->provisional, 1) = record.stored;
    inode->copy = shows_changes ? record.stored : 0;
    inode->copy_start = record.start;
    inode->copied_state = facts->state;
    journal->reply.copy = record.stored;
    return true;
}

// A file with other names gets a link even if it has a copy, so that it is restored as one file.
bool contents_detach(struct journal *journal, const char *path, const struct file_facts *facts)
{
    struct inode *inode = inode_of(journal, path, facts);
    struct segment *segment = &journal->segment;
    if (!inode->link && (inode->uncopied_end > 0 || facts->state.links > 1)) {
        const uint64_t number = ++segment->stored;
        segment->has_unsynced_entries = true;
        if (linkat(AT_FDCWD, path, segment->folder, stored_name(number).text, 0) == 0)
            inode->link = number;
        else if (!contents_keep(journal, path, facts, 0))
            return false;
    }
    journal->must_sync = true;
    const struct journal_record record = {
        .kind = RECORD_DETACH, .state = facts->state, .stored = inode->link};
    segment_add(segment, record, path, "");
    return true;
}
