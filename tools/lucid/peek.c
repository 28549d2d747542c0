// Reads a rank's memory through /proc, which neither stops it nor needs its help.
#include "peek.h"

#include "common/local_socket.h"
#include "image/files.h"
#include "launcher.h"
#include "source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

// Yama may keep us out, but never the rank's launcher.
static int open_memory(pid_t pid, int flags)
{
    int memory = open(proc_path(pid, "mem"), flags | O_CLOEXEC);
    int32_t error = errno;
    const int keeper = memory < 0 && error == EACCES ? ask_keeper_of(pid, BOOT_MEMORY, -1) : -1;
    const struct timeval patience = {.tv_sec = 1}; // it may have been suspended
    if (keeper >= 0 &&
        setsockopt(keeper, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0 &&
        !local_receive(keeper, &error, sizeof error, &memory))
        error = EACCES;
    close(keeper);
    errno = error;
    return memory;
}

const char *target_open(struct target *target, const struct running_job *job, int rank, int flags)
{
    target->pid = rank_pid(job, rank);
    target->memory = open_memory(target->pid, flags);
    if (target->memory < 0)
        return errno == EACCES || errno == EPERM
                   ? "the system forbids reading its memory; see kernel.yama.ptrace_scope"
                   : strerror(errno);
    struct roots *roots = &target->roots;
    peek(target, roots, (void *)job->header->mailboxes[rank].notice.roots);
    if (roots->layout == ROOTS_LAYOUT &&
        strncmp(roots->version, LUCID_VERSION, sizeof roots->version) == 0)
        return NULL;
    target_close(target);
    return "it runs another build of Lucid; use the `lucid` that was installed with that";
}

void target_close(struct target *target)
{
    close(target->memory);
}

bool peek_bytes(const struct target *target, void *copy, const void *address, size_t bytes)
{
    if (pread(target->memory, copy, bytes, (off_t)(uintptr_t)address) == (ssize_t)bytes)
        return true;
    memset(copy, 0, bytes);
    return false;
}

struct short_text peek_text(const struct target *target, const char *address)
{
    struct short_text copy = {""};
    if (pread(target->memory, copy.text, sizeof copy.text - 1, (off_t)(uintptr_t)address) < 0)
        *copy.text = '\0';
    return copy;
}

void peek_source(const struct target *target, json_t *object, const void *address)
{
    FILE *maps = fopen(proc_path(target->pid, "maps"), "re");
    if (!maps)
        return;
    scoped char *line = NULL;
    scoped char *module = NULL;
    size_t room = 0;
    uintptr_t start, end, base = 0;
    for (int name; getline(&line, &room, maps) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        if (sscanf(line, "%" SCNxPTR "-%" SCNxPTR " %*s %*s %*s %*s %n", &start, &end, &name) !=
                2 ||
            line[name] != '/')
            continue;
        if (!module || strcmp(module, line + name) != 0) {
            free(module);
            module = format("%s", line + name);
            base = start;
        }
        if ((uintptr_t)address >= start && (uintptr_t)address < end) {
            set_source(object, module, (uintptr_t)address - base);
            break;
        }
    }
    fclose(maps);
}
