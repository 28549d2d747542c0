// Finds the paths that the job is done with, and records how it left them.
#include "sweep.h"

#include "checkpoint/files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct writer {
    uint64_t device, inode;
    pid_t pid;
    int fd;
};

struct writer_list {
    TABLE_OF(struct writer) all;
    bool is_made;
};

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

static void list_writers(struct writer_list *list, pid_t pid)
{
    int *fds = list_numbers(proc_path(pid, "fd")), *threads = list_numbers(proc_path(pid, "task"));
    struct writer writer;
    for (const int *fd = fds; *fd >= 0 && pid != getpid(); fd++)
        if (read_writer(pid, *fd, &writer))
            *table_add(list->all, 1) = writer;
    for (const int *thread = threads; *thread >= 0; thread++) {
        char *children = read_text(proc_path(pid, "task/%d/children", *thread)), *rest = children;
        for (pid_t child; (child = (pid_t)strtol(rest, &rest, 10));)
            list_writers(list, child);
        free(children);
    }
    free(fds);
    free(threads);
}

static bool writes_to(const struct writer *writer, const struct file_facts *facts)
{
    return writer->inode == facts->inode && writer->device == facts->device;
}

// A file that stays open is found where it was last time, which spares the search.
static bool is_open(struct name *name, const struct file_facts *facts, struct writer_list *list,
                    const pid_t *roots)
{
    struct writer last;
    if (name->holder && read_writer(name->holder, name->holder_fd, &last) &&
        writes_to(&last, facts))
        return true;
    for (; !list->is_made && *roots; roots++)
        list_writers(list, *roots);
    list->is_made = true;
    name->holder = 0;
    table_for_each (writer, list->all) {
        if (writes_to(writer, facts)) {
            name->holder = writer->pid;
            name->holder_fd = writer->fd;
        }
    }
    return name->holder;
}

// An announced change is made only after the reply. So the path has to rest for a whole period.
// A file with several names can change by way of any, and stays active.
static bool is_done(struct name *name, struct writer_list *list, const pid_t *roots)
{
    if (name->is_unseen || name->is_rolled_back)
        return false;
    const struct file_facts facts = name_facts(name);
    const bool has_rested =
        !name->was_touched && memcmp(&name->seen, &facts.state, sizeof facts.state) == 0;
    name->seen = facts.state;
    name->was_touched = false;
    if (!has_rested || !S_ISREG(facts.state.mode))
        return has_rested;
    name->is_unseen = facts.state.links > 1;
    return !name->is_unseen && !is_open(name, &facts, list, roots);
}

void journal_sweep(struct journal *journal, const pid_t *roots)
{
    struct writer_list list = {0};
    size_t kept = 0;
    table_for_each (each, journal->active) {
        struct name *name = *each;
        name->is_active = !is_done(name, &list, roots);
        if (name->is_active)
            journal->active.items[kept++] = name;
        else
            segment_set_final(&journal->segment, name->record, &name->seen);
    }
    journal->active.count = kept;
    free(list.all.items);
}
