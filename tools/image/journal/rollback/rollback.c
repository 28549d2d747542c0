// Rolls files back to a checkpoint: first their names, then contents, and last attributes.
#include "rollback.h"

#include "image/files.h"
#include "image/journal/request.h"
#include "image/journal/segment.h"
#include "image/report.h"

#include <fcntl.h>
#include <unistd.h>

// If a larger file is rewritten in place, only the part from the first difference on is set aside.
enum { LARGEST_SET_ASIDE_WHOLE = 16 << 20 };
enum { PERMISSIONS = 07777 };

// The progress of one step of the plan.
struct work {
    const struct step *step;
    struct reply announced; // the reply to its last announcement
    char *base;             // the file that holds its intact bytes, or NULL if they are in place
    int64_t difference;     // the first byte that is wrong; AT_THE_END if none is
    bool loses_bytes, has_changed;
};

struct kept_inode {
    uint64_t device, inode;
};

typedef TABLE_OF(struct work) work_list;
typedef TABLE_OF(struct kept_inode) inode_list;

static void check(bool succeeded, const struct step *step)
{
    if (!succeeded)
        give_up("cannot put '%s' back as it was at the checkpoint: %m", step->path);
}

static void announce(const struct rollback *rollback, struct work *work, enum request_kind kind,
                     uint32_t flags, int64_t from)
{
    const char *path = work->step->path;
    work->announced =
        recorder_ask((struct request){kind, CHANGE_IS_ROLLBACK | flags, .from = from}, path);
    if (work->announced.error)
        give_up("cannot keep a copy of '%s' in %s: %s", path, rollback->aside.home,
                strerror(work->announced.error));
}

static void sync_journal(const struct rollback *rollback)
{
    const int error = recorder_ask((struct request){.kind = REQUEST_SYNC}, "").error;
    if (error)
        give_up("cannot write the file journal in %s: %s", rollback->aside.home, strerror(error));
}

// Returns the allocated path of the copy that the recorder has made, or NULL.
static char *recorders_copy(const struct rollback *rollback, const struct work *work)
{
    const uint64_t copy = work->announced.copy;
    return copy ? format("%s/%s", rollback->segment, stored_name(copy).text) : NULL;
}

static int by_inode(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct kept_inode));
}

// Lists the inodes that the job will have again under some name, which need not be set aside.
static inode_list list_kept_inodes(const struct plan *plan)
{
    inode_list kept = {0};
    table_for_each (step, plan->steps) {
        const struct file_facts facts =
            step->creates && step->link ? facts_at(AT_FDCWD, step->link) : step->present;
        if (S_ISREG(step->wanted.mode) && !step->is_skipped && (step->link || !step->removes))
            *table_add(kept, 1) = (struct kept_inode){facts.device, facts.inode};
    }
    table_sort(kept, by_inode);
    return kept;
}

static void remove_name(struct rollback *rollback, const struct work *work, const inode_list *kept)
{
    const struct step *step = work->step;
    const struct kept_inode own = {step->present.device, step->present.inode};
    scoped char *copy = recorders_copy(rollback, work);
    if (S_ISDIR(step->present.state.mode))
        check(rmdir(step->path) == 0, step);
    else if (table_search(&own, *kept, by_inode))
        check(unlink(step->path) == 0, step);
    else
        set_aside_file(&rollback->aside, step->path, copy);
    rollback->removed += !step->creates;
}

// Returns another name that the file had at the checkpoint and already has again, or NULL.
static const char *other_name(const work_list *all, const struct work *work)
{
    table_for_each (other, *all)
        if (other != work && other->step->wanted.identity == work->step->wanted.identity &&
            (other < work || !other->step->creates))
            return other->step->path;
    return NULL;
}

static bool create_file(const work_list *all, struct work *work)
{
    const struct step *step = work->step;
    const char *other = step->wanted.links == 1 ? NULL : other_name(all, work);
    if ((step->link && link(step->link, step->path) == 0) ||
        (other && link(other, step->path) == 0))
        return true;
    work->base = step->link;
    const int fd = open(step->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 && close(fd) == 0;
}

// A socket file is not created, since it is useless without its listener.
static void create_name(const work_list *all, struct work *work)
{
    const struct step *step = work->step;
    const mode_t mode = step->wanted.mode;
    check(make_parents(AT_FDCWD, step->path, 0777), step);
    check(S_ISREG(mode)    ? create_file(all, work)
          : S_ISDIR(mode)  ? mkdir(step->path, S_IRWXU) == 0
          : S_ISLNK(mode)  ? symlink(step->target, step->path) == 0
          : S_ISFIFO(mode) ? mkfifo(step->path, 0600) == 0
                           : true,
          step);
    work->has_changed = true;
}

// The job may have removed its own permissions on a folder that the rollback must change.
static bool is_locked_folder(const struct step *step)
{
    const mode_t mode = step->present.state.mode;
    return S_ISDIR(mode) && (mode & S_IRWXU) != S_IRWXU && step->present.owner == geteuid();
}

static void restore_names(struct rollback *rollback, const struct plan *plan, work_list *all)
{
    scoped inode_list kept = list_kept_inodes(plan);
    table_for_each (work, *all) {
        if (work->step->removes)
            announce(rollback, work, REQUEST_REMOVE, 0, 0);
        else if (work->step->creates || is_locked_folder(work->step))
            announce(rollback, work, REQUEST_WRITE, work->step->creates ? CHANGE_CREATES : 0,
                     AT_THE_END);
    }
    sync_journal(rollback);
    table_for_each (work, *all)
        if (is_locked_folder(work->step))
            chmod(work->step->path, (work->step->present.state.mode | S_IRWXU) & PERMISSIONS);
    for (size_t i = all->count; i-- > 0;)
        if (all->items[i].step->removes)
            remove_name(rollback, &all->items[i], &kept);
    table_for_each (work, *all)
        if (work->step->creates)
            create_name(all, work);
}

// Returns the first offset at which the file differs from the piece, or the piece's end.
static int64_t difference_in(int fd, const struct piece *piece, const struct step *step)
{
    scoped_fd const int copy = open(piece->copy, O_RDONLY | O_CLOEXEC);
    const int64_t same =
        count_equal_bytes(fd, piece->start, copy, piece->offset, piece->end - piece->start);
    check(same >= 0, step);
    return piece->start + same;
}

static int64_t first_difference(const struct work *work, int64_t size)
{
    const struct step *step = work->step;
    scoped_fd const int fd = step->pieces.count ? open(step->path, O_RDONLY | O_CLOEXEC) : -1;
    int64_t at = min64(step->intact, size);
    for (size_t i = step->pieces.count; i-- > 0 && at == step->pieces.items[i].start;)
        at = difference_in(fd, &step->pieces.items[i], step);
    return at == size && size == step->wanted.size ? AT_THE_END : at;
}

static bool has_wrong_attributes(const struct work *work, const struct file_state *present)
{
    const struct step *step = work->step;
    if (S_ISREG(present->mode) && !times_agree(present->modified, step->wanted.modified))
        return true;
    return present->mode && !S_ISLNK(present->mode) && present->mode != step->wanted.mode &&
           (step->creates || !step->keeps_mode || is_locked_folder(step));
}

static bool is_being_rewritten(const work_list *all, const struct work *work,
                               const struct file_facts *facts)
{
    for (const struct work *other = all->items; facts->state.links > 1 && other < work; other++) {
        if (other->difference == AT_THE_END ||
            other->step->wanted.identity != work->step->wanted.identity)
            continue;
        const struct file_facts theirs = facts_at(AT_FDCWD, other->step->path);
        if (is_same_inode(facts, &theirs))
            return true;
    }
    return false;
}

static void announce_contents(const struct rollback *rollback, const work_list *all,
                              struct work *work)
{
    const struct file_facts facts = facts_at(AT_FDCWD, work->step->path);
    const int64_t size = facts.state.size;
    if (S_ISREG(facts.state.mode) && !is_being_rewritten(all, work, &facts))
        work->difference = first_difference(work, size);
    work->loses_bytes = work->difference < size;
    work->has_changed |= work->difference != AT_THE_END || has_wrong_attributes(work, &facts.state);
    if (work->has_changed)
        announce(rollback, work, REQUEST_WRITE, 0,
                 !work->loses_bytes               ? AT_THE_END
                 : size > LARGEST_SET_ASIDE_WHOLE ? work->difference
                                                  : 0);
}

static void append_piece(int fd, const struct piece *piece, const struct work *work)
{
    if (piece->end <= work->difference)
        return;
    scoped_fd const int copy = open(piece->copy, O_RDONLY | O_CLOEXEC);
    const int64_t start = max64(piece->start, work->difference),
                  shift = piece->start - piece->offset;
    check(copy >= 0 && copy_contents(fd, copy, start - shift, piece->end - shift, shift),
          work->step);
}

// Rewrites in place, so that the file keeps its other names, its owner and its layout on disk.
static void rewrite(struct rollback *rollback, const struct work *work)
{
    const struct step *step = work->step;
    const struct file_state present = facts_at(AT_FDCWD, step->path).state;
    if (work->loses_bytes) {
        scoped char *copy = recorders_copy(rollback, work);
        const int64_t start = present.size > LARGEST_SET_ASIDE_WHOLE ? work->difference : 0;
        set_aside_bytes(&rollback->aside, step->path, copy ? work->announced.value : start, copy);
    }
    if (!(present.mode & S_IWUSR))
        chmod(step->path, (present.mode | S_IWUSR) & PERMISSIONS);
    const int fd = open(step->path, O_WRONLY | O_CLOEXEC);
    check(fd >= 0 && ftruncate(fd, work->difference) == 0, step);
    if (work->base)
        append_piece(fd, &(struct piece){work->base, 0, step->intact}, work);
    for (size_t i = step->pieces.count; i-- > 0;)
        append_piece(fd, &step->pieces.items[i], work);
    check(close(fd) == 0, step);
    if (!(present.mode & S_IWUSR))
        chmod(step->path, present.mode & PERMISSIONS);
}

// Errors are ignored: only the owner may set these, so otherwise the job has not changed them.
static void restore_attributes(const struct step *step)
{
    const struct file_state *wanted = &step->wanted;
    if (S_ISREG(wanted->mode))
        set_modified(step->path, wanted->modified);
    if (!S_ISLNK(wanted->mode) && (step->creates || !step->keeps_mode || is_locked_folder(step)))
        chmod(step->path, wanted->mode & PERMISSIONS);
}

void roll_back(struct rollback *rollback, const struct plan *plan)
{
    scoped work_list all = {0};
    table_for_each (step, plan->steps)
        if (!step->is_skipped)
            *table_add(all, 1) = (struct work){step, .difference = AT_THE_END};
    restore_names(rollback, plan, &all);
    table_for_each (work, all)
        if (work->step->wanted.mode)
            announce_contents(rollback, &all, work);
    sync_journal(rollback);
    table_for_each (work, all)
        if (work->difference != AT_THE_END)
            rewrite(rollback, work);
    for (size_t i = all.count; i-- > 0;) {
        if (all.items[i].has_changed) {
            restore_attributes(all.items[i].step);
            rollback->restored++;
        }
    }
}
