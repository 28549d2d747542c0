// Describes a rank's communicators, requests and queues, from its memory.
#include "snapshot.h"

#include <inttypes.h>

// Bounds on what is listed, and on walks through memory that changes under us.
enum { MOST_LISTED = 1000, MOST_STEPS = 1 << 20, LARGEST_GROUP = 1 << 24 };

static int process_of(const struct target *target, const struct group *address, int rank)
{
    struct group group;
    int process;
    if (!peek(target, &group, address) || !group.processes)
        return group_process(&group, rank);
    peek(target, &process, group.processes + rank);
    return process;
}

static int by_number(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

static void list_members(const struct target *target, json_t *members, const struct group *address)
{
    struct group group;
    if (!peek(target, &group, address) || group.size < 1 || group.size > LARGEST_GROUP)
        return;
    scoped int *processes = allocate(group.size, sizeof *processes);
    if (group.processes)
        peek_bytes(target, processes, group.processes, group.size * sizeof *processes);
    for (int rank = 0; !group.processes && rank < group.size; rank++)
        processes[rank] = group_process(&group, rank);
    qsort(processes, group.size, sizeof *processes, by_number);
    for (int rank = 0; rank < group.size; rank++)
        json_array_append_new(members, json_integer(processes[rank]));
}

// All members have the same, so a large communicator is read only once.
static json_t *membership_of(const struct target *target, const struct comm *comm, const char *id)
{
    static json_t *known;
    if (!known)
        known = json_object();
    json_t *membership = object_at(known, id);
    if (json_object_size(membership))
        return membership;
    json_auto_t *members = json_array();
    list_members(target, members, comm->group);
    if (comm_is_inter(comm))
        list_members(target, members, comm->peers);
    scoped char *ranges = ranges_of(members);
    scoped char *ranks = name_ranks(members);
    set_text(membership, "members", ranges);
    json_object_set_new(membership, "description", json_sprintf("a communicator of %s", ranks));
    return membership;
}

static void set_communicator(const struct target *target, json_t *object,
                             const struct comm *address)
{
    struct comm comm;
    if (!peek(target, &comm, address)) {
        set_text(object, "communicator", "a communicator that this rank does not have");
        return;
    }
    scoped char *id = format("%" PRIx64, comm.id);
    const json_t *membership = membership_of(target, &comm, id);
    comm.name[sizeof comm.name - 1] = '\0';
    set_text(object, "communicator", *comm.name ? comm.name : string_at(membership, "description"));
    set_text(object, "communicator_id", id);
    json_object_set(object, "members", json_object_get(membership, "members"));
}

json_t *describe_message(const struct target *target, const char *kind, const struct comm *address,
                         int peer, int tag)
{
    json_t *message = json_pack("{ss}", "kind", kind);
    const struct group *peers;
    if (peer >= 0 && address && peek_field(target, &peers, address, peers)) {
        set_integer(message, "peer", process_of(target, peers, peer));
        set_integer(message, "peer_in_communicator", peer);
    }
    if (tag >= 0)
        set_integer(message, "tag", tag);
    set_communicator(target, message, address);
    return message;
}

static void mark_traffic(json_t *message, const struct context *context)
{
    if (context->id % TRAFFIC_KINDS == TRAFFIC_USER)
        return;
    json_object_set_new(message, "internal", json_true());
    json_object_del(message, "tag");
}

static json_t *describe_transfer(const struct target *target, const struct request *request)
{
    const struct transfer *transfer = &request->transfer;
    const char *kind = request->type == target->roots.receive_type ? "receive" : "send";
    json_t *message = describe_message(target, kind, (struct comm *)request->subject,
                                       transfer->peer, transfer->tag);
    set_integer(message, "bytes", transfer->span.bytes);
    if (request->type != target->roots.receive_type && transfer->mode != SEND_STANDARD)
        json_object_set_new(message,
                            transfer->mode == SEND_SYNCHRONOUS ? "synchronous" : "unbuffered",
                            json_true());
    struct context context;
    peek(target, &context, transfer->context);
    mark_traffic(message, &context);
    return message;
}

static bool is_pending(const struct request *request)
{
    return request->active && !request_is_complete(request);
}

json_t *describe_request(const struct target *target, const struct request *copy)
{
    struct request_type type;
    if (!is_pending(copy) || !peek(target, &type, copy->type))
        return NULL;
    if (type.is_transfer)
        return describe_transfer(target, copy);
    json_t *request = json_object();
    set_text(request, "kind", peek_text(target, type.name).text);
    struct object subject;
    if (peek(target, &subject, copy->subject) && subject.class == target->roots.comms)
        set_communicator(target, request, (struct comm *)copy->subject);
    return request;
}

struct queues {
    const struct target *target;
    json_t *rank;
    json_t *entries; // NULL if only the lengths are wanted
};

static bool has_room(const struct queues *queues, const char *count)
{
    return queues->entries && integer_at(queues->rank, count) < MOST_LISTED;
}

static void add_if_send(const struct queues *queues, const struct request *request)
{
    const struct target *target = queues->target;
    struct request_type type;
    if (request->object.class != target->roots.requests || !is_pending(request) ||
        request->type == target->roots.receive_type || !peek(target, &type, request->type) ||
        !type.is_transfer)
        return;
    if (has_room(queues, "pending_sends"))
        json_array_append_new(queues->entries, describe_transfer(target, request));
    add_integer(queues->rank, "pending_sends", 1);
}

// A send that waits for its receive is in no list, but it is in the pool.
static void add_sends(const struct queues *queues)
{
    enum { BATCH = 256 };
    static struct request batch[BATCH];
    struct pool pool;
    peek(queues->target, &pool, &queues->target->roots.requests->pool);
    int64_t left = pool.made;
    for (int chunk = 0; chunk < POOL_CHUNKS && left > 0; chunk++) {
        const int64_t slots = min64(left, (int64_t)POOL_FIRST_CHUNK << chunk);
        for (int64_t first = 0; first < slots; first += BATCH) {
            const int64_t count = min64(BATCH, slots - first);
            peek_bytes(queues->target, batch, (struct request *)pool.chunks[chunk] + first,
                       count * sizeof *batch);
            for (int i = 0; i < count; i++)
                add_if_send(queues, &batch[i]);
        }
        left -= slots;
    }
}

static json_t *describe_posted(const struct target *target, const struct context *context,
                               struct list *link)
{
    struct request request;
    return peek(target, &request, request_of_link(link)) ? describe_request(target, &request)
                                                         : NULL;
}

static json_t *describe_unexpected(const struct target *target, const struct context *context,
                                   struct list *link)
{
    struct arrival arrival;
    if (!peek(target, &arrival, container_of(link, struct arrival, entry.order)))
        return NULL;
    const struct envelope *envelope = &arrival.envelope;
    json_t *message =
        describe_message(target, "unexpected", context->comm, envelope->source, envelope->tag);
    set_integer(message, "peer", envelope->process);
    set_integer(message, "bytes", envelope->length);
    mark_traffic(message, context);
    return message;
}

static void add_queue(const struct queues *queues, const struct context *context,
                      const struct match_queue *queue, const char *count,
                      json_t *(*describe)(const struct target *, const struct context *,
                                          struct list *))
{
    int64_t left = match_length(queue);
    for (struct list link = queue->order; left > 0 && link.next && has_room(queues, count);
         left--) {
        json_array_append_new(queues->entries, describe(queues->target, context, link.next));
        add_integer(queues->rank, count, 1);
        peek(queues->target, &link, link.next);
    }
    add_integer(queues->rank, count, left > 0 && left <= INT32_MAX ? left : 0);
}

static void add_contexts(const struct queues *queues, const struct context_table *table)
{
    int steps = 0;
    for (size_t i = 0; i < table->bucket_count && i < MOST_STEPS; i++) {
        struct context_set set, *next;
        peek(queues->target, &next, table->buckets + i);
        for (; next && steps++ < MOST_STEPS && peek(queues->target, &set, next);
             next = set.next_in_bucket) {
            for (const struct context *context = set.contexts;
                 context < set.contexts + TRAFFIC_KINDS; context++) {
                add_queue(queues, context, &context->posted, "posted_receives", describe_posted);
                add_queue(queues, context, &context->unexpected, "unexpected_messages",
                          describe_unexpected);
            }
        }
    }
}

static void add_packets(const struct queues *queues, const struct channel *channel)
{
    if (channel->link_count < 1 || channel->link_count > LARGEST_GROUP)
        return;
    scoped struct link **links = allocate(channel->link_count, sizeof *links);
    peek_bytes(queues->target, links, channel->links, channel->link_count * sizeof *links);
    struct ring_writer writer;
    for (int i = 0; i < channel->link_count; i++)
        if (links[i] && peek_field(queues->target, &writer, links[i], connection.ring))
            add_integer(queues->rank, "packets_sent", (long long)writer.end.position);
}

void add_queues(const struct target *target, json_t *rank, bool listed)
{
    json_object_update_new(rank, json_pack("{si si si si}", "packets_sent", 0, "pending_sends", 0,
                                           "posted_receives", 0, "unexpected_messages", 0));
    const struct queues queues = {target, rank, listed ? list_at(rank, "queues") : NULL};
    add_sends(&queues);
    struct channel *addresses[MOST_CHANNELS], channel;
    peek(target, &addresses, target->roots.channels);
    for (int i = 0; i < MOST_CHANNELS; i++) {
        if (!addresses[i] || !peek(target, &channel, addresses[i]))
            continue;
        add_contexts(&queues, &channel.contexts);
        add_packets(&queues, &channel);
    }
}
