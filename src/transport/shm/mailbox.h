// What each process shows to the others, at a fixed place in its job's segment.
#pragma once

#include "notice.h"
#include "shm.h"

enum { MOST_CHANNELS = 64 };

struct mailbox_port {
    _Atomic uint64_t doorbell;  // a bit for each sender, modulo 64, whose ring is not being polled
    _Atomic uint64_t new_rings; // the offset of the first of a stack of rings not yet seen
};

struct mailbox {
    _Atomic uint32_t sleep;    // odd while a thread sleeps on it; a waker makes it even
    _Atomic bool congested;    // it holds too many unexpected messages to take more payloads
    _Atomic int pid;           // with `identity`, for copying straight to and from the process
    uintptr_t identity;        // where it keeps its own process_id
    _Atomic int64_t overflow;  // bytes in full tracks that senders have left behind
    _Atomic uint64_t channels; // those that have rings or work
    // While a thread sleeps in poll rather than on the futex, the name of a socket that wakes it.
    _Atomic uint64_t wake_socket;
    struct notice notice line_aligned;
    struct mailbox_port ports[MOST_CHANNELS] line_aligned;
};

extern struct mailbox *own_mailbox;
extern int own_process;

struct mailbox *mailbox_of(int process);

void mailbox_wake_sleepers(struct mailbox *mailbox) rarely_called;

// No fence separates this load from the waker's store of its news, as that would stall every send.
// The sleeper makes up for it: see mailbox_sleep.
static inline void mailbox_wake(struct mailbox *mailbox)
{
    atomic_signal_fence(memory_order_seq_cst);
    if (unlikely(load_relaxed(&mailbox->sleep) & 1))
        mailbox_wake_sleepers(mailbox);
}

// Sleeping takes three steps: announce it, look for news once more, then sleep on the ticket.
// A waker that missed the announcement has its store in flight. The announcement lingers for longer
// than stores take to land, and the time limit covers the case that one took longer still.
uint32_t mailbox_announce_sleep(void);
// Returns whether somebody woke us.
bool mailbox_sleep(uint32_t ticket, int64_t nanoseconds);
