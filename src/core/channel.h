// A channel: rings, match queues and a lock, shared with no other channel.
#pragma once

#include "core/measure.h"
#include "core/request.h"
#include "transport/transport.h"

// A channel's way to one process. Nothing ever waits for room in the ring: it queues here.
struct link {
    struct connection connection;
    const struct ring_reader *own_reader; // of that ring, if it leads back to this process
    struct list backlog;                  // sends whose envelopes must go out in this order
    struct list notes;                    // answers
    struct list bulk;                     // transfers with data to move
    struct list busy;                     // in the channel's list while any of those has a member
    struct list awaiting; // Transfers that wait for a packet from the process.
    struct channel *channel;
    int process;
    uint64_t offers;
    int64_t lent;          // bytes that the process has yet to copy from our memory
    int64_t stalled_since; // if a tool saw the backlog begin
};

struct channel {
    struct lock lock;
    _Atomic bool attended; // a thread has polled it for its own sake since others last looked
    _Atomic bool has_work; // a link is busy
    int index;
    struct link **links; // by process; made on first use
    int link_count;
    struct list busy_links;
    struct context_table contexts;
    struct list orphans;         // abandoned requests that have completed
    _Atomic int abandoned_sends; // that have not
    _Atomic int64_t held;        // bytes of unexpected messages
    int64_t held_reported;
    struct port port;

    _Atomic bool has_tasks, tasks_claimed;
    struct list new_tasks; // under the lock
    struct list tasks;     // belongs to the thread that has claimed them

    struct channel_counts counts;
} line_aligned;

extern struct channel *_Atomic channel_table[MOST_CHANNELS];

// Makes it on first use.
struct channel *channel_at(int index);

// The next of those that have been made; the first, after NULL.
const struct channel *channel_after(const struct channel *channel);

struct link *link_open(struct channel *channel, int process) rarely_called;

static inline struct link *link_to(struct channel *channel, int process)
{
    if (likely(process < channel->link_count && channel->links[process]))
        return channel->links[process];
    return link_open(channel, process);
}

// Appends to one of the link's queues.
void link_enqueue(struct link *link, struct list *queue, struct list *member);

static inline void channel_lock(struct channel *channel)
{
    lock_acquire(&channel->lock);
}

// For starting a send or a receive. False, at a busy channel under the granularity `lockfree`: the
// caller then leaves the work to the holder.
static always_inline bool channel_enter(struct channel *channel)
{
    return likely(lock_try(&channel->lock)) || lock_wait_unless_work_is_left(&channel->lock);
}

void channel_unlock_and_bury(struct channel *channel) rarely_called;

// Orphans are freed here, as that may run the program's attribute callbacks.
static inline void channel_unlock(struct channel *channel)
{
    if (unlikely(!list_is_empty(&channel->orphans)))
        channel_unlock_and_bury(channel);
    else
        lock_release(&channel->lock);
}

static inline struct request *request_of_link(struct list *link)
{
    return container_of(link, struct request, transfer.entry.order);
}

// The channel is locked.
void channel_add_task(struct channel *channel, struct task *task);

// Completes a transfer that has been abandoned, or that a task waits for.
void transfer_complete_flagged(struct request *request) rarely_called;

// The channel is locked. The request may be gone once these return.
static inline void transfer_complete_unmeasured(struct request *request)
{
    request->transfer.stage = STAGE_NONE;
    if (unlikely(load_relaxed(&request->flags) & (REQUEST_ABANDONED | REQUEST_STARTS_TASK)))
        transfer_complete_flagged(request);
    else
        store_release(&request->flags, REQUEST_COMPLETE); // pairs with request_is_complete
}

static inline void transfer_complete(struct request *request)
{
    if (measuring())
        measure_completion(request);
    transfer_complete_unmeasured(request);
}

// Completes a transfer that never met its partner. Another thread may be asleep, waiting for it.
void transfer_cancelled(struct request *request);
