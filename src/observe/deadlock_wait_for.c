// Computes a wait's wait-for set: the ranks that could end it. A set that is too large only delays
// the detection of a deadlock, but one that is too small would report a false deadlock.
#include "core/channel.h"
#include "observe/deadlock.h"

// Fails for a process of another job, whose status the detector cannot see.
static bool add_process(uint64_t *set, int process)
{
    if (process >= boot.size)
        return false;
    rank_set_add(set, process);
    return true;
}

static bool add_group(uint64_t *set, const struct group *group)
{
    for (int rank = 0; rank < group->size; rank++)
        if (!add_process(set, group_process(group, rank)))
            return false;
    return true;
}

// Any member may hold up a collective, since members pass on what others have sent.
static bool add_members(uint64_t *set, const struct comm *comm)
{
    return comm && add_group(set, comm->group) && add_group(set, comm->peers);
}

static bool add_peer(uint64_t *set, const struct comm *comm, int peer)
{
    return peer == MPI_ANY_SOURCE ? add_group(set, comm->peers)
                                  : add_process(set, group_process(comm->peers, peer));
}

static bool add_everyone(uint64_t *set)
{
    return add_group(set, &(struct group){.size = process_count(), .stride = 1});
}

// Excludes the messages of windows and files, which may be sent on behalf of a third rank.
static bool is_own_message(const struct request *request, const struct call *call)
{
    return request->type->is_transfer &&
           request->transfer.context->id % TRAFFIC_KINDS == TRAFFIC_USER &&
           (!call->subject || call->subject->class == &comm_class);
}

static bool add_for_request(uint64_t *set, const struct request *request, const struct call *call)
{
    if (request->type->ends_with_sends)
        return add_everyone(set);
    const struct comm *comm = request_comm(request);
    if (comm && is_own_message(request, call) && request->transfer.peer != MPI_PROC_NULL)
        return add_peer(set, comm, request->transfer.peer);
    return add_members(set, comm);
}

static bool add_for_list(uint64_t *set, const struct request_list *list, const struct call *call)
{
    for (int i = 0; i < list->count; i++) {
        const struct request *request = list->requests[i];
        if (request && request->active && !add_for_request(set, request, call))
            return false;
    }
    return true;
}

// An abandoned send is one whose request was freed before it completed. Without any, a WAIT_SENDS
// waits only for the network, and cannot be in a deadlock.
static bool has_abandoned_sends(void)
{
    for (const struct channel *channel = NULL; (channel = channel_after(channel));)
        if (load_relaxed(&channel->abandoned_sends))
            return true;
    return false;
}

bool add_wait_for(const struct wait *wait, const struct call *call, uint64_t *set)
{
    switch (wait->kind) {
    case WAIT_REQUEST:
        return add_for_request(set, wait->argument, call);
    case WAIT_ANY_REQUEST:
        return add_for_list(set, wait->argument, call);
    case WAIT_PROBE:
        return add_peer(set, wait->comm, wait->peer);
    case WAIT_SENDS:
        return has_abandoned_sends() && add_everyone(set);
    default:
        return add_members(set, wait->comm);
    }
}
