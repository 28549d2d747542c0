// A process's mailbox is its fixed place in the job's segment. Other processes use it to announce
// new rings and packets, and to wake the process.
#pragma once

#include "common/inspect/segment.h"
#include "shm.h"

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
