// Finds a job's shared memory among the descriptors that /proc shows of its ranks.
#include "running_job.h"

#include "common/clock.h"
#include "image/files.h"
#include "image/table.h"

#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static size_t header_bytes(int size)
{
    return sizeof(struct segment_header) + size * sizeof(struct mailbox);
}

bool running_job_open(struct running_job *job, int segment)
{
    int size = 0;
    struct stat file;
    void *header = MAP_FAILED;
    if (pread(segment, &size, sizeof size, offsetof(struct segment_header, size)) > 0 && size > 0 &&
        fstat(segment, &file) == 0 && (size_t)file.st_size >= header_bytes(size))
        header = mmap(NULL, header_bytes(size), PROT_READ | PROT_WRITE, MAP_SHARED, segment, 0);
    if (header == MAP_FAILED) {
        close(segment);
        return false;
    }
    *job = (struct running_job){.segment = segment, .size = size, .header = header};
    nanoseconds_skipped = job->header->nanoseconds_skipped;
    cycles_skipped = job->header->cycles_skipped;
    return true;
}

void running_job_close(struct running_job *job)
{
    if (job->header) {
        munmap(job->header, header_bytes(job->size));
        close(job->segment);
    }
    *job = (struct running_job){0};
}

pid_t parse_pid(const char *text)
{
    char *end;
    const long pid = strtol(text, &end, 10);
    if (pid < 1 || pid > INT_MAX || end[strspn(end, BLANKS)])
        errx(EXIT_USAGE, "'%s' is not a process id; give that of mpiexec or of any rank", text);
    return (pid_t)pid;
}

struct process_status process_status(pid_t pid)
{
    const struct proc_stat status = read_proc_stat(proc_path(pid, "stat"));
    return (struct process_status){pid, .parent = (pid_t)status.field[4], .state = status.state,
                                   .started = status.field[22]};
}

// Also true if the two are the same process.
static bool descends_from(pid_t pid, pid_t ancestor)
{
    while (pid > 0 && pid != ancestor)
        pid = process_status(pid).parent;
    return pid > 0;
}

static bool has_rank(const struct running_job *job, pid_t pid)
{
    for (int rank = 0; rank < job->size; rank++)
        if (rank_pid(job, rank) == pid)
            return true;
    return false;
}

// A rank also has the segments of connected jobs open, so the segment must list its pid.
static bool open_job_of_rank(struct running_job *job, pid_t pid)
{
    for_each_number (fd, proc_path(pid, "fd")) {
        char target[PATH_MAX];
        const char *path = proc_path(pid, "fd/%d", *fd);
        if (strcmp(read_link(path, target), "/memfd:lucid (deleted)") != 0)
            continue;
        const int segment = open(path, O_RDWR | O_CLOEXEC);
        if (segment < 0 || !running_job_open(job, segment))
            continue;
        if (has_rank(job, pid))
            return true;
        running_job_close(job);
    }
    return false;
}

bool process_is_rank(pid_t pid)
{
    struct running_job job;
    const bool found = open_job_of_rank(&job, pid);
    if (found)
        running_job_close(&job);
    return found;
}

static bool is_candidate(pid_t pid, pid_t ancestor)
{
    struct stat folder;
    return ancestor ? descends_from(pid, ancestor)
                    : stat(proc_path(pid, "."), &folder) == 0 && folder.st_uid == geteuid();
}

static int by_age(const void *left, const void *right)
{
    const struct process_status *a = left, *b = right;
    return a->started != b->started ? COMPARE(a->started, b->started) : a->pid - b->pid;
}

struct process_status *list_processes(pid_t ancestor)
{
    TABLE_OF(struct process_status) list = {0};
    for_each_number (pid, "/proc")
        if (is_candidate(*pid, ancestor))
            *table_add(list, 1) = process_status(*pid);
    table_add(list, 1)->pid = 0;
    qsort(list.items, list.count - 1, sizeof *list.items, by_age);
    return list.items;
}

// One machine can hold several nodes of a job, so this compares job ids and not segments.
static bool is_rank_of_another(const struct running_job *job, pid_t pid)
{
    struct running_job other;
    if (has_rank(job, pid) || !open_job_of_rank(&other, pid))
        return false;
    const bool is_another = other.header->id != job->header->id;
    running_job_close(&other);
    return is_another;
}

pid_t running_job_find(struct running_job *job, pid_t pid)
{
    if (pid && !process_status(pid).state)
        errx(EXIT_FAILURE, "there is no process %d", pid);
    scoped struct process_status *candidates = list_processes(pid);
    pid_t first = 0;
    for (const struct process_status *next = candidates; next->pid && !(first && pid); next++) {
        if (!first && open_job_of_rank(job, next->pid))
            first = next->pid;
        else if (first && is_rank_of_another(job, next->pid))
            errx(EXIT_FAILURE, "you have more than one job; give a process id, such as %d or %d",
                 first, next->pid);
    }
    return first;
}

_Noreturn void fail_without_job(pid_t pid)
{
    if (pid)
        errx(EXIT_FAILURE, "process %d is no Lucid MPI job of yours, or has yet to start MPI", pid);
    errx(EXIT_FAILURE, "you have no rank of a Lucid MPI job on this machine; if its mpiexec is "
                       "here, give that one's process id");
}
