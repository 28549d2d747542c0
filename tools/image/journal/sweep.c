// Finds the paths that the job is done with, and records how it left them.
#include "sweep.h"

#include "image/files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

typedef TABLE_OF(struct writer) writer_list;

static bool read_writer(pid_t pid, int fd, struct writer *writer)
{
    struct statx status = {0};
    struct stat file;
    const char *path = proc_path(pid, "fd/%d", fd);
    // The mode of the link in /proc shows how the file was opened.
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_MODE, &status) ||
        !(status.stx_mode & S_IWUSR) || fstatat(AT_FDCWD, path, &file, AT_STATX_DONT_SYNC))
        return false;
    *writer = (struct writer){file.st_dev, file.st_ino, pid, fd};
    return true;
}

static void list_writers(writer_list *list, pid_t pid)
{
    int *fds = list_numbers(proc_path(pid, "fd")), *threads = list_numbers(proc_path(pid, "task"));
    struct writer writer;
    for (const int *fd = fds; *fd >= 0 && pid != getpid(); fd++)
        if (read_writer(pid, *fd, &writer))
            *table_add(*list, 1) = writer;
    for (const int *thread = threads; *thread >= 0; thread++) {
        char *children = read_text(proc_path(pid, "task/%d/children", *thread)), *rest = children;
        for (pid_t child; (child = (pid_t)strtol(rest, &rest, 10));)
            list_writers(list, child);
        free(children);
    }
    free(fds);
    free(threads);
}

// An announced change is made only after the reply, so a path has to rest for a whole period first.
void sweep_begin(struct sweep *sweep, struct journal *journal)
{
    *sweep = (struct sweep){0};
    table_for_each (each, journal->active) {
        struct name *name = *each;
        if (!name->was_touched && !name->is_unseen && !name->is_rolled_back)
            *table_add(sweep->items, 1) =
                (struct sweep_item){format("%s", name->path), name->writer};
        name->was_touched = false;
    }
}

// A file that stays open is found where it was last time, which spares the search.
static bool is_still_open(const struct writer *last)
{
    struct writer now;
    return last->pid && read_writer(last->pid, last->fd, &now) && now.inode == last->inode &&
           now.device == last->device;
}

// The state is read after the descriptors, so that it has all that was written by way of them.
void sweep_look(struct sweep *sweep, const pid_t *roots)
{
    writer_list writers = {0};
    table_for_each (item, sweep->items) {
        if (is_still_open(&item->writer))
            continue;
        for (; *roots; roots++)
            list_writers(&writers, *roots);
        const struct file_facts facts = facts_of_name(item->path);
        item->state = facts.state;
        item->writer.pid = 0;
        table_for_each (writer, writers)
            if (writer->inode == facts.inode && writer->device == facts.device)
                item->writer = *writer;
    }
    free(writers.items);
}

// A file with several names can change by way of any, and stays active.
static void conclude(struct journal *journal, const struct sweep_item *item)
{
    struct name *name = name_find(&journal->current, item->path);
    if (name->was_touched)
        return;
    name->writer = item->writer;
    name->is_unseen = !item->writer.pid && S_ISREG(item->state.mode) && item->state.links > 1;
    name->is_active = item->writer.pid || name->is_unseen;
    name->final = item->state;
    if (!name->is_active)
        segment_set_final(&journal->segment, name->record, &name->final);
}

void sweep_end(struct sweep *sweep, struct journal *journal)
{
    table_for_each (item, sweep->items) {
        if (journal)
            conclude(journal, item);
        free(item->path);
    }
    free(sweep->items.items);
    if (!journal)
        return;
    size_t kept = 0;
    table_for_each (name, journal->active)
        if ((*name)->is_active)
            journal->active.items[kept++] = *name;
    journal->active.count = kept;
}
