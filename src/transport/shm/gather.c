// Copying between one buffer and many runs of a process's private memory.
#include "gather.h"

#include "common/pin.h"
#include "mailbox.h"
#include "remote.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

bool shm_can_reach(int process)
{
    return process == own_process || remote_pid(process);
}

// The kernel pins a page for each run, which costs far more than reading the gaps between close
// ones.
enum { LARGEST_COVER = 16 << 10, FEWEST_COVERED = 16 };

// Reads the first runs in one piece, if many lie close together. Returns how many it has read.
static int read_close_runs(int pid, char **packed, const struct iovec *runs, int count)
{
    uintptr_t low = UINTPTR_MAX, high = 0;
    int covered = 0;
    for (; covered < count; covered++) {
        const uintptr_t start = (uintptr_t)runs[covered].iov_base;
        const uintptr_t end = start + runs[covered].iov_len;
        const uintptr_t lower = start < low ? start : low, higher = end > high ? end : high;
        if (higher - lower > LARGEST_COVER)
            break;
        low = lower;
        high = higher;
    }
    char cover[LARGEST_COVER];
    const size_t bytes = high - low;
    if (covered < FEWEST_COVERED ||
        process_vm_readv(pid, &(struct iovec){cover, bytes}, 1, &(struct iovec){(void *)low, bytes},
                         1, 0) != (ssize_t)bytes)
        return 0; // a gap between runs may be unmapped
    for (int i = 0; i < covered; i++)
        *packed = mempcpy(*packed, cover + ((uintptr_t)runs[i].iov_base - low), runs[i].iov_len);
    return covered;
}

static bool read_runs(int pid, char *packed, const struct iovec *runs, int count, size_t bytes)
{
    const char *end = packed + bytes;
    for (int done;
         count >= FEWEST_COVERED && (done = read_close_runs(pid, &packed, runs, count));) {
        runs += done;
        count -= done;
    }
    return !count || process_vm_readv(pid, &(struct iovec){packed, end - packed}, 1, runs, count,
                                      0) == end - packed;
}

static bool read_from(int process, void *packed, const struct iovec *runs, int count, size_t bytes)
{
    WITH_PIN();
    errno = 0;
    return read_runs(reachable_pid(process), packed, runs, count, bytes);
}

static bool write_to(int process, const void *packed, const struct iovec *runs, int count,
                     size_t bytes)
{
    WITH_PIN();
    errno = 0;
    return process_vm_writev(reachable_pid(process), &(struct iovec){(void *)packed, bytes}, 1,
                             runs, count, 0) == (ssize_t)bytes;
}

// A dying process loses its memory well before its launcher hears of it. An error from this rank
// would arrive first and be reported as the cause, so wait for the launcher to end the job.
static rarely_called bool fail_unless_dead(void)
{
    enum { PATIENCE = 30 }; // seconds
    for (unsigned left = errno == ESRCH ? PATIENCE : 0; left > 0;)
        left = sleep(left);
    return false;
}

bool shm_gather(int process, void *packed, const struct iovec *runs, int count, size_t bytes)
{
    if (process != own_process)
        return read_from(process, packed, runs, count, bytes) || fail_unless_dead();
    char *to = packed;
    for (int i = 0; i < count; to += runs[i++].iov_len)
        memmove(to, runs[i].iov_base, runs[i].iov_len);
    return true;
}

bool shm_scatter(int process, const void *packed, const struct iovec *runs, int count, size_t bytes)
{
    if (process != own_process)
        return write_to(process, packed, runs, count, bytes) || fail_unless_dead();
    const char *from = packed;
    for (int i = 0; i < count; from += runs[i++].iov_len)
        memmove(runs[i].iov_base, from, runs[i].iov_len);
    return true;
}
