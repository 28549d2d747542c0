// Records the names of files in one journal. contents.c preserves their bytes.
#include "journal.h"

#include "common/clock.h"
#include "common/log.h"
#include "image/files.h"
#include "image/store/directory.h"
#include "links.h"

#include <assert.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <unistd.h>

// A job that creates names faster than this gets a lease on their folder, during which their
// records are not synced one by one. After a power failure, history.c infers those that were lost.
enum { BURST_NAMES = 16 };
#define BURST_TIME SECOND
#define LEASE_TIME (2 * SECOND)

static int by_path(const void *left, const void *right)
{
    return strcmp(((const struct name *)left)->path, ((const struct name *)right)->path);
}

struct name *name_find(const struct journal_tables *tables, const char *path)
{
    struct name *const *found = tfind(&(struct name){.path = path}, &tables->names, by_path);
    return found ? *found : NULL;
}

// A path counts as missing if the job has replaced a folder above it by a symbolic link.
struct file_facts facts_of_name(const char *path)
{
    char parent[PATH_MAX], real[PATH_MAX];
    const bool is_there = realpath(parent_path(path, parent), real) && strcmp(parent, real) == 0;
    return is_there ? fresh_facts(path) : (struct file_facts){0};
}

static void forget_tables(struct journal_tables *tables)
{
    tdestroy(tables->names, free);
    tdestroy(tables->inodes, free);
    *tables = (struct journal_tables){0};
}

static bool begin_segment(struct journal *journal, int part, bool restarts, bool has_earlier)
{
    struct segment next;
    read_link(proc_path(getpid(), "fd/%d", journal->directory), journal->home);
    scoped char *path = journal_path(journal->home, journal->lineage, part);
    if (!segment_create(&next, path, restarts, has_earlier ? &journal->segment : NULL))
        return false;
    close(journal->earlier_folder);
    journal->earlier_folder = has_earlier ? journal->segment.folder : -1;
    journal->segment = next;
    log_debug("file journal: began segment %lu of %s", next.number, path);
    segment_add(&journal->segment, (struct journal_record){.kind = RECORD_HOME}, journal->home, "");
    segment_write(&journal->segment, false);
    return true;
}

struct journal *journal_open(const char *home, uint64_t lineage, int part, bool restarts)
{
    struct journal *journal = allocate(1, sizeof *journal);
    journal->lineage = lineage;
    journal->earlier_folder = -1;
    journal->directory = open(home, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (journal->directory >= 0 && begin_segment(journal, part, restarts, false))
        return journal;
    close_keeping_errno(&journal->directory);
    free(journal);
    return NULL;
}

bool journal_next_segment(struct journal *journal, int part)
{
    if (!begin_segment(journal, part, false, true))
        return false;
    forget_tables(&journal->earlier);
    // After a gap, the tables cannot show which copies the earlier segments can do without.
    if (journal->has_gap)
        forget_tables(&journal->current);
    journal->earlier = journal->current;
    journal->current = (struct journal_tables){0};
    journal->active.count = journal->provisional.count = 0;
    journal->has_gap = false;
    journal->swept_length = 0;
    memset(journal->leases, 0, sizeof journal->leases);
    return true;
}

void journal_close(struct journal *journal, bool has_ended)
{
    journal->segment.pending.count = 0; // changes that a rollback announced but never made
    for (size_t i = 0; has_ended && i < journal->active.count; i++) {
        const struct name *name = journal->active.items[i];
        const struct file_facts facts = facts_of_name(name->path);
        segment_set_final(&journal->segment, name->record, &facts.state);
    }
    segment_close(&journal->segment);
    forget_tables(&journal->current);
    forget_tables(&journal->earlier);
    close(journal->earlier_folder);
    close(journal->directory);
    free(journal->active.items);
    free(journal->provisional.items);
    free(journal);
}

void journal_drop_copies(struct journal *journal)
{
    table_for_each (number, journal->provisional)
        unlinkat(journal->segment.folder, stored_name(*number).text, 0);
    journal->provisional.count = 0;
}

void journal_mention(struct journal *journal, const struct journal *other)
{
    segment_add(&journal->segment, (struct journal_record){.kind = RECORD_OTHER}, other->home, "");
    segment_write(&journal->segment, false);
}

// A gap is a change that cannot be undone. One makes a restart refuse, so the rest go unrecorded.
static void record_gap(struct journal *journal, const char *path, const char *reason)
{
    if (journal->has_gap)
        return;
    journal->has_gap = true;
    segment_write_gap(&journal->segment, path, reason);
    warnx("the job goes on, but its checkpoints in %s cannot undo its change to '%s': %s",
          journal->home, path, reason);
}

static bool is_leased(struct journal *journal, const char *path)
{
    char folder[PATH_MAX];
    parent_path(path, folder);
    for (const struct name *above; (above = name_find(&journal->current, folder)) && above->is_new;)
        parent_path(above->path, folder);
    const int64_t now = wall_time();
    struct lease *oldest = journal->leases;
    for (struct lease *lease = oldest; lease < journal->leases + length_of(journal->leases);
         lease++) {
        if (now < lease->end && strcmp(lease->folder, folder) == 0)
            return true;
        oldest = lease->end < oldest->end ? lease : oldest;
    }
    if (now - journal->burst_began > BURST_TIME) {
        journal->burst_began = now;
        journal->burst = 0;
    }
    if (++journal->burst > BURST_NAMES && facts_at(AT_FDCWD, folder).born) {
        memcpy(oldest->folder, folder, sizeof folder);
        oldest->end = now + LEASE_TIME;
        segment_add(&journal->segment,
                    (struct journal_record){.kind = RECORD_LEASE, .end = oldest->end}, folder, "");
    }
    return false;
}

static struct name *add_name(struct journal *journal, const char *path,
                             const struct file_state *state)
{
    char target[PATH_MAX] = "";
    if (S_ISLNK(state->mode))
        read_link(path, target);
    // After a loss of power, the time of birth tells the job's new files from older ones.
    if (!state->mode)
        wait_for_file_times_after(journal->segment.began);
    // An open file needs no sync yet: the previous segment has it, and the checkpoint will sync.
    const bool was_open = journal->request->flags & CHANGE_IS_OPEN;
    journal->must_sync |= state->mode ? !was_open : !is_leased(journal, path);
    const struct journal_record record = {
        .kind = RECORD_NAME, .state = *state, .was_open = was_open};
    struct name *name = allocate(1, sizeof *name + strlen(path) + 1);
    *name = (struct name){memcpy(name + 1, path, strlen(path)),
                          segment_add(&journal->segment, record, path, target),
                          .is_new = !state->mode, .is_original = S_ISREG(state->mode)};
    checked(tsearch(name, &journal->current.names, by_path));
    return name;
}

static struct name *touch_name(struct journal *journal, const char *path,
                               const struct file_state *state)
{
    struct name *name = name_find(&journal->current, path);
    if (!name) {
        name = add_name(journal, path, state);
    } else if (!name->is_active) {
        if (name->is_original && state->links == 1 && !states_agree(&name->final, state))
            record_gap(journal, path, "somebody else has changed it meanwhile");
        segment_set_final(&journal->segment, name->record, NULL);
    }
    if (!name->is_active)
        *table_add(journal->active, 1) = name;
    name->is_active = name->was_touched = true;
    name->writer.pid = 0;
    name->is_unseen |= (journal->request->flags & CHANGE_IS_UNSEEN) != 0;
    name->is_rolled_back |= (journal->request->flags & CHANGE_IS_ROLLBACK) != 0;
    return name;
}

// A file that the job has created needs no copy, unless it is an older file under a new name. Such
// a file always has a second link: one of its old names, or one in the journal.
static bool may_be_needed(const struct name *name, const struct file_facts *facts)
{
    return S_ISREG(facts->state.mode) && (name->is_original || facts->state.links > 1);
}

static bool look_up(const struct journal *journal, const char *path, struct file_facts *facts)
{
    *facts = (struct file_facts){0};
    if (journal->request->flags & CHANGE_CREATES)
        return true;
    *facts =
        journal->request->flags & CHANGE_HAS_PEERS ? fresh_facts(path) : facts_at(AT_FDCWD, path);
    return facts->state.mode || errno == ENOENT || errno == ENOTDIR;
}

static bool record_write(struct journal *journal, const struct request *request,
                         struct file_facts facts)
{
    const char *path = request->path;
    if (is_silly_name(path) ||
        (request->inode && request->inode != facts.inode)) { // it no longer has that name
        scoped char *other = contents_find(journal, request->inode);
        facts = facts_at(AT_FDCWD, other ? other : "/");
        facts.state.links += facts.state.links == 1; // so that its copy is found by its identity
        return facts.inode != request->inode ||
               contents_keep(journal, other, &facts, request->from);
    }
    const struct name *name = touch_name(journal, path, &facts.state);
    return !may_be_needed(name, &facts) || contents_keep(journal, path, &facts, request->from);
}

// With `loses_name`, the file may live on without a name, and later writes to it could not be
// tracked. Its contents are therefore copied now if the job may have it open.
static bool record_detach(struct journal *journal, const char *path, const struct file_facts *facts,
                          bool loses_name)
{
    const struct name *before = name_find(&journal->current, path);
    const bool may_be_open = before && before->is_active && !before->is_rolled_back;
    struct name *name = touch_name(journal, path, &facts->state);
    if (loses_name && may_be_open && may_be_needed(name, facts) &&
        !contents_keep(journal, path, facts, 0))
        return false;
    const bool is_original = name->is_original;
    name->is_original = false;
    return !is_original || !S_ISREG(facts->state.mode) || contents_detach(journal, path, facts);
}

// Without `may_replace`, `to` is not looked up, since its parent may still be a symbolic link.
static bool record_move(struct journal *journal, const char *from, const char *to, bool may_replace)
{
    struct file_facts moved, replaced = {0};
    if (!look_up(journal, from, &moved) || (may_replace && !look_up(journal, to, &replaced)))
        return false;
    if (!moved.state.mode)
        return true;
    if (!record_detach(journal, from, &moved, false) ||
        !record_detach(journal, to, &replaced, true))
        return false;
    if (!S_ISDIR(moved.state.mode) || journal->request->kind == REQUEST_LINK)
        return true;
    // Renaming a folder renames everything in it. This makes only hard links, and no copies.
    scoped_dir DIR *folder = opendir(from);
    bool recorded = folder;
    for (const struct dirent *entry; recorded && (entry = next_entry(folder));) {
        scoped char *old = format("%s/%s", from, entry->d_name),
                    *new = format("%s/%s", to, entry->d_name);
        recorded = is_checkpoint_entry(entry->d_name) || is_silly_name(old) ||
                   record_move(journal, old, new, S_ISDIR(replaced.state.mode));
    }
    return recorded;
}

static bool record(struct journal *journal, const struct request *request)
{
    struct file_facts facts;
    if (request->kind == REQUEST_RENAME || request->kind == REQUEST_LINK)
        return record_move(journal, request->path, request->other, true);
    if (!look_up(journal, request->path, &facts))
        return false;
    if (request->kind == REQUEST_WRITE)
        return record_write(journal, request, facts);
    assert(request->kind == REQUEST_REMOVE);
    return !facts.state.mode || record_detach(journal, request->path, &facts, true);
}

static bool write_records(struct journal *journal)
{
    const bool is_written = segment_write(&journal->segment, journal->must_sync);
    journal->must_sync &= !is_written;
    return is_written;
}

struct reply journal_record(struct journal *journal, const struct request *request)
{
    journal->request = request;
    journal->reply = (struct reply){0};
    if (request->kind == REQUEST_GAP) {
        record_gap(journal, request->path, request->other);
        return journal->reply;
    }
    const bool is_rollback = request->flags & CHANGE_IS_ROLLBACK;
    if (record(journal, request) && (is_rollback || write_records(journal)))
        return journal->reply;
    const struct reply reply = {.error = errno ? errno : EIO};
    // No gap arises if a rollback skips the change, or only a failing checkpoint needed the copy.
    if (!is_rollback && (!(request->flags & CHANGE_IS_OPEN) || journal->must_sync))
        record_gap(journal, request->path, strerror(reply.error));
    return reply;
}

int journal_sync(struct journal *journal)
{
    if (journal->has_unsynced_copies && syncfs(journal->segment.folder))
        return errno;
    journal->has_unsynced_copies = false;
    journal->must_sync = true;
    return write_records(journal) ? 0 : errno;
}
