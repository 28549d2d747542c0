// A process's mailbox is its fixed place in the job's segment. Other processes use it to announce
// new rings and packets, and to wake the process.
#pragma once

#include "common/inspect/segment.h"
#include "shm.h"

enum { MOST_CHANNELS = 64 };

struct mailbox_port {
    _Atomic uint64_t doorbell;  // a bit for each sender, modulo 64, whose ring is not being polled
    _Atomic uint64_t new_rings; // the offset of the top of a stack of rings not yet seen
};

struct mailbox {
    _Atomic uint32_t sleep;    // odd while a thread sleeps on it; a waker makes it even
    _Atomic bool congested;    // it has too many unexpected messages to take more data
    _Atomic int pid;           // with `identity`, for copying straight to and from the process
    uintptr_t identity;        // the address of its process_id, to check that `pid` is right
    _Atomic int64_t overflow;  // bytes in full ring buffers that it has yet to read
    _Atomic uint64_t channels; // a bit for each channel that has rings or work
    // While a thread sleeps in poll rather than on the futex, the name of a socket that wakes it.
    _Atomic uint64_t wake_socket;
    struct rank_status status line_aligned;
    struct mailbox_port ports[MOST_CHANNELS] line_aligned;
};

extern struct mailbox *own_mailbox;
extern int own_process;

struct mailbox *mailbox_of(int process);

void mailbox_wake_sleepers(struct mailbox *mailbox) rarely_called;

// Call it after storing something that the process may be waiting for. There is no fence between
// that store and this load, as it would stall every send. The sleeper makes up for that; see below.
static inline void mailbox_wake(struct mailbox *mailbox)
{
    atomic_signal_fence(memory_order_seq_cst);
    if (unlikely(load_relaxed(&mailbox->sleep) & 1))
        mailbox_wake_sleepers(mailbox);
}

// Sleeping takes three steps: announce it, poll once more, then sleep on the returned ticket. A
// waker that missed the announcement may still have its store in a store buffer. So the
// announcement spins for longer than a store takes to become visible, and the sleep has a time
// limit in case one takes longer still.
uint32_t mailbox_announce_sleep(void);
// Returns true if the process was woken, and false if the time ran out.
bool mailbox_sleep(uint32_t ticket, int64_t nanoseconds);
