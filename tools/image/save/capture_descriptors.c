// Records the open descriptors of a stopped process.
#include "capture.h"
#include "image/files.h"
#include "image/journal/state.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/kcmp.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STREAMS = 3, SOCKET_ACCEPTS = 1 << 16, SOCKET_SEQPACKET = 5 };

struct open_file {
    int number;
    struct stat status;
    char name[PATH_MAX];
};

static bool is_open_as(pid_t pid, int number, const struct open_file *file)
{
    struct stat status;
    return stat(proc_path(pid, "fd/%d", number), &status) == 0 &&
           status.st_dev == file->status.st_dev && status.st_ino == file->status.st_ino;
}

// Returns the number under which the process has the file open, or -1.
static int find_descriptor(pid_t pid, const struct open_file *file)
{
    for_each_number (number, proc_path(pid, "fd"))
        if (is_open_as(pid, *number, file))
            return *number;
    return -1;
}

// Returns whether the descriptor leads out of the job, through the launcher or the user's shell. A
// regular file on standard input does not: it is saved like any other input file.
static bool describe_inherited(const struct node_ranks *node_ranks, pid_t pid,
                               const struct open_file *file, struct saved_descriptor *saved)
{
    const pid_t parent = node_ranks->supervisor;
    const bool is_stream = file->number < STREAMS;
    saved->kind = DESCRIPTOR_STREAM;
    saved->target = file->number;
    if (S_ISREG(file->status.st_mode) || S_ISDIR(file->status.st_mode))
        return is_stream && file->number != STDIN_FILENO &&
               (!parent || is_open_as(parent, file->number, file));
    if (strcmp(file->name, "/dev/null") == 0)
        return file->number == STDIN_FILENO;
    if (is_stream)
        return true;
    if (starts_with(file->name, "anon_inode:")) // all of these have one inode
        return false;
    for (saved->target = STREAMS; saved->target-- > 0;)
        if (is_open_as(pid, (int)saved->target, file))
            return true;
    const int number = parent ? find_descriptor(parent, file) : -1;
    // If the launcher made the descriptor, which O_CLOEXEC shows, the program has moved a standard
    // stream here. Otherwise the descriptor came from the user's shell.
    saved->target = (saved->flags & O_ACCMODE) == O_RDONLY ? STDIN_FILENO : STDOUT_FILENO;
    if (number > STDIN_FILENO && !(descriptor_detail(parent, number, "flags:", 8) & O_CLOEXEC))
        saved->kind = DESCRIPTOR_BLANK;
    return number >= 0;
}

static bool describe_copy(const struct manifest *manifest, pid_t pid, const char *name,
                          struct saved_descriptor *saved)
{
    for (size_t i = manifest->descriptors.count; i-- > 0;) {
        const struct saved_descriptor *lower = &manifest->descriptors.items[i];
        if (lower->process != saved->process)
            break;
        if (lower->kind != DESCRIPTOR_LISTENER &&
            strcmp(manifest_text(manifest, lower->name), name))
            continue;
        if (syscall(SYS_kcmp, pid, pid, KCMP_FILE, lower->number, saved->number) == 0) {
            saved->kind = DESCRIPTOR_COPY;
            saved->target = lower->number;
            return true;
        }
    }
    return false;
}

// Returns true for an abstract local socket like those behind the library's ports and names.
static bool describe_listener(struct manifest *manifest, pid_t pid, const struct open_file *file,
                              struct saved_descriptor *saved)
{
    scoped char *sockets = read_text(proc_path(pid, "net/unix"));
    char name[112];
    bool found = false;
    for (char *rest = sockets, *line; !found && (line = strsep(&rest, "\n"));) {
        unsigned flags, type;
        uint64_t inode;
        found =
            sscanf(line, "%*s %*s %*s %x %x %*s %lu @%107s", &flags, &type, &inode, name) == 4 &&
            inode == file->status.st_ino && flags & SOCKET_ACCEPTS && type == SOCKET_SEQPACKET;
    }
    saved->kind = DESCRIPTOR_LISTENER;
    saved->name = found ? manifest_store_text(manifest, name) : 0;
    return found;
}

static bool is_stateless_device(const char *name)
{
    return fnmatch("/dev/@(null|zero|full|random|urandom)", name, FNM_EXTMATCH) == 0;
}

static bool describe_file(struct capture *capture, const struct frozen_rank *rank,
                          const struct open_file *open_file, struct saved_descriptor *saved)
{
    const mode_t mode = open_file->status.st_mode;
    const bool named = is_named(open_file->name), is_pipe = starts_with(open_file->name, "pipe:");
    if (!S_ISREG(mode) && !is_pipe && !(S_ISDIR(mode) && named) &&
        !is_stateless_device(open_file->name))
        return false;
    if (!is_pipe && *open_file->name != '/')
        return false;
    saved->kind = DESCRIPTOR_FILE;
    const ino_t inode = open_file->status.st_ino;
    const int64_t index =
        S_ISREG(mode) || S_ISDIR(mode)
            ? capture_path(capture, rank->tracee.name, open_file->name, inode, &open_file->status)
            : (int64_t)capture_file(capture, is_pipe ? FILE_PIPE : FILE_NAMED, inode,
                                    open_file->name);
    if (index < 0)
        return true;
    saved->target = index;
    struct saved_file *file = &capture->manifest.files.items[saved->target];
    struct file_origin *origin = &capture->origins.items[saved->target];
    file->mode = mode;
    file->size = open_file->status.st_size;
    origin->holder = rank->tracee.name;
    origin->is_read |= (saved->flags & O_ACCMODE) != O_WRONLY;
    origin->is_written |= (saved->flags & O_ACCMODE) != O_RDONLY;
    const bool is_kernel_file =
        volume_kind_of(proc_path(rank->member.pid, "fd/%d", saved->number)) == VOLUME_KERNEL;
    file->written = S_ISREG(mode) && origin->is_written && !is_kernel_file;
    if (origin->fd >= 0 || is_kernel_file || (file->kind == FILE_NAMED && !file->written))
        return true;
    origin->fd = open(proc_path(rank->member.pid, "fd/%d", saved->number),
                      O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (origin->fd < 0 && file->kind != FILE_NAMED)
        capture_obstacle(capture, origin->holder, "has '%s' open, which we cannot open: %m",
                         open_file->name);
    return true;
}

static bool describe(struct capture *capture, const struct frozen_rank *rank,
                     const struct open_file *file, struct saved_descriptor *saved)
{
    const pid_t pid = rank->member.pid;
    if (describe_inherited(capture->freeze->node_ranks, pid, file, saved) ||
        describe_copy(&capture->manifest, pid, file->name, saved))
        return true;
    if (S_ISSOCK(file->status.st_mode))
        return describe_listener(&capture->manifest, pid, file, saved);
    if (!starts_with(file->name, "anon_inode:"))
        return describe_file(capture, rank, file, saved);
    saved->kind = strstr(file->name, "[eventfd]") ? DESCRIPTOR_EVENT : DESCRIPTOR_EPOLL;
    return saved->kind == DESCRIPTOR_EVENT || strstr(file->name, "[eventpoll]");
}

static void note_socket(struct capture *capture, const struct frozen_rank *rank, int number)
{
    capture_obstacle(capture, rank->tracee.name,
                     "has a socket open (descriptor %d), its own or one to a separate job", number);
}

static void capture_descriptor(struct capture *capture, struct frozen_rank *rank, int number,
                               int control_socket)
{
    struct manifest *manifest = &capture->manifest;
    struct open_file file = {.number = number};
    stat(proc_path(rank->member.pid, "fd/%d", number), &file.status);
    read_link(proc_path(rank->member.pid, "fd/%d", number), file.name);
    scoped char *details = read_text(proc_path(rank->member.pid, "fdinfo/%d", number));
    const pid_t parent = capture->freeze->node_ranks->supervisor;
    // The locks in the fdinfo of an inherited descriptor are the shell's, as with flock(1).
    char *locks = strstr(details, "\nlock:");
    if (locks && S_ISREG(file.status.st_mode) && parent && is_open_as(parent, number, &file))
        *locks = '\0';
    struct saved_descriptor saved = {.process = rank->index,
                                     .number = number,
                                     .kind = DESCRIPTOR_BLANK,
                                     .flags = number_after(details, "flags:", 8),
                                     .position = number_after(details, "pos:", 10),
                                     .name = manifest_store_text(manifest, file.name),
                                     .details = manifest_store_text(manifest, details)};
    if (number == control_socket || describe(capture, rank, &file, &saved))
        *table_add(manifest->descriptors, 1) = saved;
    else if (S_ISSOCK(file.status.st_mode))
        note_socket(capture, rank, number);
    else
        capture_obstacle(capture, rank->tracee.name, "has '%s' open (descriptor %d)", file.name,
                         number);
}

void capture_descriptors(struct capture *capture, struct frozen_rank *rank)
{
    int control_socket; // the rank's connection to its launcher, which a restart replaces
    tracee_read(&rank->tracee, &control_socket, sizeof control_socket,
                (uintptr_t)rank->anchor.control_socket);
    for_each_number (number, proc_path(rank->member.pid, "fd"))
        capture_descriptor(capture, rank, *number, control_socket);
}

void capture_check_sockets(struct capture *capture, struct frozen_rank *rank)
{
    const pid_t pid = rank->member.pid;
    int control_socket = -1;
    read_at(rank->tracee.memory, &control_socket, sizeof control_socket,
            (uintptr_t)rank->anchor.control_socket);
    for_each_number (number, proc_path(pid, "fd")) {
        struct open_file file = {.number = *number};
        struct saved_descriptor saved = {0};
        if (*number != control_socket &&
            starts_with(read_link(proc_path(pid, "fd/%d", *number), file.name), "socket:") &&
            stat(proc_path(pid, "fd/%d", *number), &file.status) == 0 &&
            !describe_inherited(capture->freeze->node_ranks, pid, &file, &saved) &&
            !describe_listener(&capture->manifest, pid, &file, &saved))
            note_socket(capture, rank, *number);
    }
}
