// Copying between one buffer and many runs of a process's private memory.
#include "shm/gather.h"

#include "base/pin.h"
#include "shm/mailbox.h"
#include "shm/remote.h"

#include <string.h>

bool shm_can_reach(int process)
{
    return process == own_process || remote_pid(process);
}

bool shm_gather(int process, void *packed, const struct iovec *runs, int count, size_t bytes)
{
    if (process != own_process) {
        WITH_PIN();
        return process_vm_readv(reachable_pid(process), &(struct iovec){packed, bytes}, 1, runs,
                                count, 0) == (ssize_t)bytes;
    }
    char *to = packed;
    for (int i = 0; i < count; to += runs[i++].iov_len)
        memmove(to, runs[i].iov_base, runs[i].iov_len);
    return true;
}

bool shm_scatter(int process, const void *packed, const struct iovec *runs, int count, size_t bytes)
{
    if (process != own_process) {
        WITH_PIN();
        return process_vm_writev(reachable_pid(process), &(struct iovec){(void *)packed, bytes}, 1,
                                 runs, count, 0) == (ssize_t)bytes;
    }
    const char *from = packed;
    for (int i = 0; i < count; from += runs[i++].iov_len)
        memmove(runs[i].iov_base, from, runs[i].iov_len);
    return true;
}
