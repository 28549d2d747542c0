// Plans the rollback: what it takes to restore each path that the file journal has records of.
#include "plan.h"

#include "common/clock.h"
#include "common/log.h"
#include "image/files.h"
#include "image/journal/links.h"
#include "image/journal/segment.h"
#include "image/store/directory.h"

#include <assert.h>
#include <fcntl.h>
#include <stdlib.h>

// If the job's end was not observed, a change this long after the last heartbeat may still be its
// own. The longer time allows for clock skew, delayed network writes and lost heartbeats.
#define SHORT_MARGIN SECOND
#define LONG_MARGIN (60 * SECOND)

#define record_for_path(each, first, history)                          \
    for (const struct past_record *each = first;                       \
         each < (history)->records.items + (history)->records.count && \
         strcmp(each->path, (first)->path) == 0;                       \
         each++)

#define record_for_file(each, wanted, history)                                 \
    for (struct past_record *const *each = history_of_file(history, wanted);   \
         each && each < (history)->by_file.items + (history)->by_file.count && \
         (*each)->record->state.identity == (wanted);                          \
         each++)

typedef TABLE_OF(const struct past_record *) record_list;

static void add_objection(struct plan *plan, char *sentence)
{
    if (plan->objections++ == 0)
        plan->objection = sentence;
    else
        free(sentence);
}

static int compare_path(const void *path, const void *step)
{
    return strcmp(path, ((const struct step *)step)->path);
}

const struct step *plan_find(const struct plan *plan, const char *path)
{
    return table_search(path, plan->steps, compare_path);
}

// A path counts as missing if a symbolic link has replaced a folder above it.
static struct file_facts look_at(const struct plan *plan, const char *path)
{
    char above[PATH_MAX];
    for (parent_path(path, above); above[1]; parent_path(above, above)) {
        const struct step *folder = plan_find(plan, above);
        if (folder && !S_ISDIR(folder->present.state.mode))
            return (struct file_facts){0};
    }
    return fresh_facts(path);
}

// NULL if it is not known how the job left the path.
static const struct file_state *final_state_of(const struct history *history,
                                               const struct past_record *name)
{
    const struct past_segment *segment = &history->segments.items[name->segment];
    const struct final_state *final = &name->record->final;
    const bool is_current = segment->header.length || segment->is_cached;
    return is_current && final->checksum == final_checksum(final) ? &final->state : NULL;
}

static char *stored_path(const struct history *history, const struct past_record *record)
{
    return format("%s/%s", history->segments.items[record->segment].folder,
                  record->record->stored ? stored_name(record->record->stored).text : RECORDS_FILE);
}

// Only the record of a file with several links applies to other paths. An equal identity is not
// enough, since a file system without birth times may have reused the inode.
static bool has_other_names(const struct past_record *past)
{
    return past->record->state.links > 1;
}

static void add_copies_of_file(record_list *copies, const struct history *history,
                               uint64_t identity)
{
    record_for_file (each, identity, history)
        if ((*each)->record->kind == RECORD_COPY && has_other_names(*each))
            *table_add(*copies, 1) = *each;
}

static int in_order(const void *left, const void *right)
{
    const size_t a = (*(const struct past_record *const *)left)->sequence;
    const size_t b = (*(const struct past_record *const *)right)->sequence;
    return COMPARE(a, b);
}

// Each copy was made before its bytes were first changed, so the earliest that has a byte is right.
static void choose_pieces(struct step *step, const struct history *history, record_list copies)
{
    table_sort(copies, in_order);
    step->intact = step->wanted.size;
    table_for_each (each, copies) {
        const struct journal_record *copy = (*each)->record;
        if (copy->start < step->intact && copy->end >= step->intact) {
            const char *file = history->segments.items[(*each)->segment].bytes;
            *table_add(step->pieces, 1) =
                (struct piece){stored_path(history, *each), copy->start, step->intact,
                               copy->stored ? 0 : (*each)->text + 1 - file};
            step->intact = copy->start;
        }
    }
}

// Whether somebody else changed the file between the job's changes in two segments.
static bool was_changed_between(const struct history *history, const struct past_record *earlier,
                                const struct past_record *name)
{
    const struct file_state *left = final_state_of(history, earlier), *found = &name->record->state;
    return left && !history->segments.items[name->segment].header.begins_with_restart &&
           left->links == 1 && found->links <= 1 && !states_agree(left, found);
}

// Collects a file's copies: by its path until it loses that name, and by its identity under other
// names. Returns false if somebody else has changed bytes that have no copy.
static bool trace_contents(struct step *step, const struct history *history,
                           const struct past_record *first)
{
    record_for_file (each, step->wanted.identity, history) {
        if ((*each)->record->kind == RECORD_NAME && has_other_names(*each) &&
            (*each)->sequence < first->sequence) {
            step->wanted = (*each)->record->state;
            break;
        }
    }
    scoped record_list copies = {0};
    const struct past_record *name = NULL;
    bool is_sound = true, is_complete = step->wanted.size == 0;
    record_for_path (each, first, history) {
        const struct journal_record *record = each->record;
        if (record->kind == RECORD_NAME) {
            is_sound &= is_complete || !name || !was_changed_between(history, name, each);
            name = each;
        } else if (record->kind == RECORD_COPY) {
            *table_add(copies, 1) = each;
            is_complete |= record->start == 0;
        }
        if (record->state.links > 1 || record->stored)
            add_copies_of_file(&copies, history, record->state.identity);
        if (record->kind == RECORD_DETACH) {
            step->is_detached = true;
            step->link = record->stored ? stored_path(history, each) : NULL;
            break;
        }
    }
    add_copies_of_file(&copies, history, step->wanted.identity);
    if (step->link) // it has another identity if it was moved to another file system
        add_copies_of_file(&copies, history, facts_at(AT_FDCWD, step->link).state.identity);
    choose_pieces(step, history, copies);
    return is_sound;
}

static bool was_changed_by_other_name(const struct history *history, const struct past_record *last,
                                      const struct file_state *present)
{
    record_for_file (each, present->identity, history)
        if (has_other_names(*each) && (*each)->sequence > last->sequence &&
            strcmp((*each)->path, last->path) != 0)
            return true;
    return false;
}

// Whether somebody else has changed the path since the job did. After a loss of power a file may
// also differ because the job's last changes never reached the disk.
static bool was_changed_by_others(const struct history *history, const struct past_record *last,
                                  const struct step *step)
{
    const struct past_segment *segment = &history->segments.items[last->segment];
    const struct file_state *left = final_state_of(history, last), *present = &step->present.state;
    if (!present->mode || was_changed_by_other_name(history, last, present))
        return false;
    if (left)
        return !states_agree(left, present) &&
               (segment->is_cached || present->changed > segment->last_alive);
    int64_t last_alive = 0;
    table_for_each (each, history->segments)
        last_alive = max64(last_alive, each->last_alive);
    if (S_ISDIR(present->mode) || present->modified <= last_alive + SHORT_MARGIN)
        return false;
    return present->modified > last_alive + LONG_MARGIN ||
           (segment->is_cached && volume_kind_of(step->path) == VOLUME_LOCAL &&
            volume_kind_of(segment->folder) == VOLUME_LOCAL);
}

// Returns NULL if all bytes of the file are available, and else an allocated sentence.
static char *find_missing_bytes(const struct step *step)
{
    table_for_each (piece, step->pieces)
        if (facts_at(AT_FDCWD, piece->copy).state.size < piece->offset + piece->end - piece->start)
            return format("%s, which holds a part of '%s', is missing or truncated", piece->copy,
                          step->path);
    if (step->intact == 0)
        return NULL;
    if (step->link)
        return facts_at(AT_FDCWD, step->link).state.size >= step->intact
                   ? NULL
                   : format("%s, which holds '%s', is missing or truncated", step->link,
                            step->path);
    if (step->is_detached || !S_ISREG(step->present.state.mode))
        return format("'%s' has been removed since the job wrote to it", step->path);
    if (step->present.state.size < step->intact)
        return format("'%s' had %ld bytes at the checkpoint, and has lost some since", step->path,
                      step->wanted.size);
    return NULL;
}

static bool can_stay(const struct step *step)
{
    const struct file_state *present = &step->present.state;
    char target[PATH_MAX];
    if ((present->mode & S_IFMT) != (step->wanted.mode & S_IFMT))
        return false;
    if (S_ISLNK(present->mode))
        return strcmp(read_link(step->path, target), step->target) == 0;
    if (!S_ISREG(present->mode) || !step->is_detached)
        return true;
    const struct file_facts link =
        step->link ? facts_at(AT_FDCWD, step->link) : (struct file_facts){0};
    if (link.state.mode)
        return is_same_inode(&link, &step->present);
    return present->identity == step->wanted.identity ||
           (present->links == 1 && step->wanted.links == 1);
}

static bool is_unfit(const void *history, const char *path)
{
    return history_of_path(history, path) || is_silly_name(path);
}

// A file outside the journal's file system has no link in the journal. If the job changed and
// deleted it, it may still have a name that the job never used, which then serves as `link`.
// Returns false if such a name is needed and not found.
static bool find_other_name(struct step *step, const struct history *history)
{
    const struct file_state *wanted = &step->wanted;
    uint32_t names = 0, links = wanted->links;
    bool was_changed = step->was_open;
    if (step->link || !step->is_detached || wanted->links == 1)
        return true;
    record_for_file (each, wanted->identity, history) {
        names += *each == history_of_path(history, (*each)->path);
        was_changed |= !states_agree(&(*each)->record->state, wanted);
        // The other link may have been in an older segment, which has since been pruned.
        if ((*each)->record->kind == RECORD_DETACH && !has_other_names(*each))
            links = 1;
    }
    static int searches_left = 100; // each can take a while
    if (names < links && searches_left-- > 0)
        step->link =
            find_link(step->path, (struct link_search){0, wanted->identity, is_unfit, history});
    // The count of links may include those in the job's other journals.
    return step->link || names >= links || !was_changed || history->others.count > 0;
}

static void plan_path(struct plan *plan, const struct history *history,
                      const struct past_record *first)
{
    struct step step = {first->path, first->text, first->record->state, look_at(plan, first->path),
                        .was_open = first->record->was_open};
    const bool is_sound = !S_ISREG(step.wanted.mode) || trace_contents(&step, history, first);
    if (S_ISREG(step.wanted.mode) && !find_other_name(&step, history))
        add_objection(plan,
                      format("the job has changed and deleted '%s', which has another hard link "
                             "that cannot be found",
                             step.path));
    const struct past_record *last = first;
    record_for_path (each, first, history)
        last = each->record->kind == RECORD_NAME ? each : last;
    const struct file_state *left = final_state_of(history, last);
    step.keeps_mode =
        left && left->mode == step.wanted.mode && left->identity == step.wanted.identity;
    // The job may have opened it to write and only read it, or tried to make it and failed.
    const bool is_unchanged = !step.was_open && left && states_agree(left, &step.wanted) &&
                              left->identity == step.wanted.identity;
    scoped char *missing = S_ISREG(step.wanted.mode) ? find_missing_bytes(&step) : NULL;
    const bool is_by_others = !is_sound || was_changed_by_others(history, last, &step);
    step.is_skipped = missing || (is_unchanged && (is_by_others || !step.present.state.mode));
    if (is_by_others && !is_unchanged)
        add_objection(
            plan, format("'%s' has to go back to how it was at the checkpoint, but somebody else "
                         "has changed it since the job did",
                         step.path));
    else if (missing && !is_unchanged)
        add_objection(plan, format("%s", missing));
    if (!step.is_skipped && !can_stay(&step)) {
        step.removes = step.present.state.mode;
        step.creates = step.wanted.mode;
    }
    log_debug("restart: '%s' is %s", step.path,
              step.is_skipped ? "left as it is"
              : step.creates  ? "made again"
              : step.removes  ? "removed"
                              : "restored in place if it differs");
    assert(plan->steps.count == 0 ||
           strcmp(plan->steps.items[plan->steps.count - 1].path, step.path) < 0);
    *table_add(plan->steps, 1) = step;
}

// The kernel writes core dumps without a system call of the job's, so they have no record.
static bool is_core_dump(const char *name)
{
    return strcmp(name, "core") == 0 || starts_with(name, "core.");
}

// A folder that must be removed stays if it holds files that are not the job's. That is an
// objection unless they are checkpoints, core dumps or NFS's leftovers.
static void check_is_emptied(struct plan *plan, struct step *step)
{
    scoped_dir DIR *folder = opendir(step->path);
    for (const struct dirent *entry; (entry = next_entry(folder));) {
        scoped char *path = format("%s/%s", step->path, entry->d_name);
        const struct step *inside = plan_find(plan, path);
        const bool is_expected = inside
                                     ? S_ISDIR(inside->present.state.mode) && !inside->wanted.mode
                                     : is_checkpoint_entry(entry->d_name) ||
                                           is_core_dump(entry->d_name) || is_silly_name(path);
        if (!inside || !inside->removes) {
            step->is_skipped = true;
            if (!is_expected || step->creates)
                add_objection(plan,
                              format("the folder '%s' has to go, for the job made it after the "
                                     "checkpoint, but somebody else has put '%s' in it",
                                     step->path, entry->d_name));
        }
    }
    if (step->is_skipped)
        step->removes = step->creates = false;
}

void plan_make(struct plan *plan, const struct history *history)
{
    *plan = (struct plan){0};
    if (history->problem)
        add_objection(plan, format("%s", history->problem));
    const char *done = "";
    table_for_each (each, history->records) {
        if (each->record->kind == RECORD_NAME && strcmp(each->path, done) != 0) {
            plan_path(plan, history, each);
            done = each->path;
        }
    }
    for (size_t i = plan->steps.count; i-- > 0;)
        if (plan->steps.items[i].removes && S_ISDIR(plan->steps.items[i].present.state.mode))
            check_is_emptied(plan, &plan->steps.items[i]);
}

void plan_free(struct plan *plan)
{
    table_for_each (step, plan->steps) {
        table_for_each (piece, step->pieces)
            free(piece->copy);
        free(step->pieces.items);
        free(step->link);
    }
    free(plan->steps.items);
    free(plan->objection);
}
