// The probe_ functions compute the core's MPI_T performance variables. They may run in a signal
// handler or before MPI starts, so nothing here takes a lock or creates a channel.
#include "core/channel.h"
#include "core/progress.h"

// Passed in place of a process, to get the total.
enum { ALL_PROCESSES = -1 };

#define for_each_channel(channel)                                        \
    for (const struct channel *channel = channel_after(NULL); (channel); \
         (channel) = channel_after(channel))

static uint64_t flow_with(const struct channel *channel, int process, enum flow flow, bool bytes)
{
    const struct peer_table *table = load_acquire(&channel->counts.peers); // pairs with grow_table
    const int64_t end = !table        ? 0
                        : process < 0 ? table->length
                                      : min64(process + 1, table->length);
    uint64_t sum = 0;
    for (int64_t i = max64(process, 0); i < end; i++) {
        const struct flow_count *count = &table->processes[i][flow];
        sum += load_relaxed(bytes ? &count->bytes : &count->messages);
    }
    return sum;
}

static uint64_t flows(const struct comm *comm, int rank, enum flow first, enum flow last,
                      bool bytes)
{
    const int process = comm ? group_process(comm->peers, rank) : ALL_PROCESSES;
    uint64_t sum = 0;
    for_each_channel (channel)
        for (enum flow flow = first; flow <= last; flow++)
            sum += flow_with(channel, process, flow, bytes);
    return sum;
}

#define FLOW_PROBES(prefix, suffix, first, last)                     \
    uint64_t probe_##prefix##_messages##suffix(void *comm, int rank) \
    {                                                                \
        return flows(comm, rank, first, last, false);                \
    }                                                                \
    uint64_t probe_##prefix##_bytes##suffix(void *comm, int rank)    \
    {                                                                \
        return flows(comm, rank, first, last, true);                 \
    }

FLOW_PROBES(sent, , FLOW_EAGER, FLOW_RENDEZVOUS)
FLOW_PROBES(sent, _by_peer, FLOW_EAGER, FLOW_RENDEZVOUS)
FLOW_PROBES(received, , FLOW_RECEIVED, FLOW_RECEIVED)
FLOW_PROBES(received, _by_peer, FLOW_RECEIVED, FLOW_RECEIVED)
FLOW_PROBES(eager, , FLOW_EAGER, FLOW_EAGER)
FLOW_PROBES(offered, , FLOW_RENDEZVOUS, FLOW_RENDEZVOUS)

uint64_t probe_sent_sizes(void *object, int element)
{
    uint64_t sum = 0;
    for_each_channel (channel)
        sum += load_relaxed(&channel->counts.sent_sizes[element]);
    return sum;
}

static struct context *context_of(void *comm)
{
    return ((struct comm *)comm)->contexts[TRAFFIC_USER];
}

struct gauge *gauge_of_posted_length(void *comm)
{
    return &context_of(comm)->posted.length;
}

struct gauge *gauge_of_unexpected_length(void *comm)
{
    return &context_of(comm)->unexpected.length;
}

struct gauge *gauge_of_unexpected_bytes(void *comm)
{
    return &context_of(comm)->held;
}

uint64_t probe_posted_bytes(void *object, int element)
{
    return match_length(&context_of(object)->posted) * sizeof(struct request);
}

uint64_t probe_unexpected_memory(void *object, int element)
{
    uint64_t sum = 0;
    for_each_channel (channel)
        sum += load_relaxed(&channel->held);
    return sum;
}

uint64_t probe_unexpected_limit_used(void *object, int element)
{
    const int64_t held = (int64_t)probe_unexpected_memory(NULL, 0),
                  limit = setting(unexpected_limit);
    return !held ? 0 : held >= limit ? 1000000 : held * 1000000 / limit;
}

// If any channel exists, own_mailbox has been set.
uint64_t probe_congestion(void *object, int element)
{
    return channel_after(NULL) && load_relaxed(&own_mailbox->congested);
}

uint64_t probe_overflow_memory(void *object, int element)
{
    return channel_after(NULL) ? load_relaxed(&own_mailbox->overflow) : 0;
}

uint64_t probe_channels_open(void *object, int element)
{
    uint64_t count = 0;
    for_each_channel (channel)
        count++;
    return count;
}

uint64_t probe_communicator_id(void *object, int element)
{
    return context_of(object)->id;
}

uint64_t probe_communicator_channel(void *object, int element)
{
    return context_of(object)->channel->index;
}

uint64_t probe_machine(void *object, int element)
{
    return channel_after(NULL) && host_is_oversubscribed;
}

uint64_t probe_threads_waiting(void *object, int element)
{
    uint64_t count = 0;
    thread_for_each (thread)
        count += load_relaxed(&thread->waiting) != NULL;
    return count;
}

// The sum is exact while other threads create and free no requests.
uint64_t probe_requests(void *object, int element)
{
    int64_t count = load_relaxed(&request_class.pool.taken) - 1; // request_already_done
    thread_for_each (thread)
        count -= load_relaxed(&thread->requests.count);
    return max64(count, 0);
}
