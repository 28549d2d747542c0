// Single copy between processes; see remote.h.
#include "remote.h"

#include "common/pin.h"
#include "job.h"
#include "mpit/settings.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

enum { LEAST_CHUNK = 16 << 10, FAIR_CHUNK = 128 << 10, LARGE_CHUNK = 1 << 20, CHUNK_BITS = 20 };

#define CHUNK_MASK ((UINT64_C(1) << CHUNK_BITS) - 1)

typedef ssize_t copy_call(pid_t, const struct iovec *, unsigned long, const struct iovec *,
                          unsigned long, unsigned long);

static bool copy_all(copy_call *call, int pid, char *local, uintptr_t remote, size_t bytes)
{
    const int saved = errno;
    ssize_t moved = 1;
    for (size_t done = 0; done < bytes && moved > 0; done += moved) {
        const struct iovec here = {local + done, bytes - done};
        const struct iovec there = {(void *)(remote + done), bytes - done};
        moved = call(pid, &here, 1, &there, 1, 0);
    }
    errno = saved;
    return moved > 0;
}

// In another pid namespace the pid may name a different process, so read its identity to check.
static enum reach probe_reach(int process, const struct mailbox *mailbox)
{
    if (!process_is_local(process))
        return REACH_NO;
    const int pid = load_acquire(&mailbox->pid);
    if (!pid)
        return REACH_UNKNOWN;
    const struct process_id expected = process_id_of(process);
    struct process_id found = {0};
    copy_all(process_vm_readv, pid, (char *)&found, mailbox->identity, sizeof found);
    return found.job == expected.job && found.rank == expected.rank ? REACH_YES : REACH_NO;
}

int reachable_pid(int process)
{
    const struct job *job = job_of_process(process);
    const struct mailbox *mailbox = mailbox_of(process);
    _Atomic uint8_t *reach = &job->reach[process - job->first_process];
    if (load_relaxed(reach) == REACH_UNKNOWN)
        store_relaxed(reach, probe_reach(process, mailbox));
    return load_relaxed(reach) == REACH_YES ? load_relaxed(&mailbox->pid) : 0;
}

int remote_pid(int process)
{
    return setting(single_copy) ? reachable_pid(process) : 0;
}

bool shm_read(int process, void *local, uintptr_t remote, size_t bytes)
{
    if (process == own_process)
        return memmove(local, (void *)remote, bytes);
    WITH_PIN();
    const int pid = remote_pid(process);
    return pid && copy_all(process_vm_readv, pid, local, remote, bytes);
}

bool shm_write(int process, const void *local, uintptr_t remote, size_t bytes)
{
    if (process == own_process)
        return memmove((void *)remote, local, bytes);
    WITH_PIN();
    const int pid = remote_pid(process);
    return pid && copy_all(process_vm_writev, pid, (char *)local, remote, bytes);
}

// A small copy is split in halves, as each system call is costly. A large one is split in quarters
// or less, so that both sides finish at about the same time.
static int64_t chunk_bytes(const struct copy_side *side)
{
    const int64_t bytes = side->bytes;
    const int64_t half = max64((bytes + 1) / 2, LEAST_CHUNK), quarter = (bytes + 3) / 4;
    const int64_t shared = quarter < FAIR_CHUNK ? half : quarter;
    const int64_t usual = min64(side->is_alone ? bytes : shared, LARGE_CHUNK);
    return round_up(max64(usual, bytes >> (CHUNK_BITS - 1)), 4096);
}

bool copy_begin(struct copy_side *side)
{
    struct shared_copy *shared = side->shared;
    const int64_t chunk = chunk_bytes(side), chunks = (side->bytes + chunk - 1) / chunk;
    const uint64_t unclaimed =
        (((load_relaxed(&shared->unclaimed) >> 2 * CHUNK_BITS) + 1) << 2 * CHUNK_BITS) + chunks;
    side->round = unclaimed >> 2 * CHUNK_BITS;
    // The packet that asks the sender to help publishes these stores.
    store_relaxed(&shared->bytes_done, 0);
    store_relaxed(&shared->failed, false);
    store_relaxed(&shared->unclaimed, unclaimed);
    return chunks > 1 && !side->is_alone && side->process != own_process;
}

// The lower process always works from the front, so that a buffer that goes back and forth keeps
// each half in one core's cache.
static bool works_from_front(const struct copy_side *side)
{
    const struct process_id we = process_id_of(own_process), they = process_id_of(side->process);
    return we.job != they.job ? we.job < they.job : we.rank <= they.rank;
}

static int64_t claim_chunk(const struct copy_side *side)
{
    const bool front = works_from_front(side);
    uint64_t now = load_relaxed(&side->shared->unclaimed);
    for (;;) {
        const uint64_t first = now >> CHUNK_BITS & CHUNK_MASK, end = now & CHUNK_MASK;
        if (now >> 2 * CHUNK_BITS != side->round || first == end)
            return -1;
        const uint64_t then = front ? now + (1 << CHUNK_BITS) : now - 1;
        if (atomic_compare_exchange_weak(&side->shared->unclaimed, &now, then))
            return (int64_t)(front ? first : end - 1);
    }
}

enum copy_state copy_step(const struct copy_side *side)
{
    struct shared_copy *shared = side->shared;
    const int64_t index = claim_chunk(side);
    if (index < 0) {
        if (load_acquire(&shared->bytes_done) != side->bytes) // pairs with the addition below
            return COPY_UNDER_WAY;
        return load_relaxed(&shared->failed) ? COPY_FAILED : COPY_DONE;
    }
    const int64_t chunk = chunk_bytes(side), offset = index * chunk;
    const int64_t bytes = min64(chunk, side->bytes - offset);
    char *local = side->local + offset;
    if (!(side->is_sender ? shm_write(side->process, local, side->remote + offset, bytes)
                          : shm_read(side->process, local, side->remote + offset, bytes)))
        store_relaxed(&shared->failed, true);
    atomic_fetch_add(&shared->bytes_done, bytes);
    if (side->is_sender)
        shm_wake(side->process);
    return COPY_MORE_TO_CLAIM;
}
