// Describes a rank's communicators, requests and queues as JSON, by reading the rank's memory.
#include "snapshot.h"

#include "image/table.h"

#include <inttypes.h>

// Limits on what is listed, and on walks through memory that changes while it is read.
enum { MOST_LISTED = 1000, MOST_STEPS = 1 << 20, LARGEST_GROUP = 1 << 24 };

// Gets the process numbers of `count` members of a group, starting with the one of that rank.
static void read_processes(const struct target *target, uintptr_t group, int rank, int count,
                           int *processes)
{
    const uintptr_t list = peek(target, group, group.processes);
    const int64_t first = peek(target, group, group.first);
    const int64_t stride = peek(target, group, group.stride);
    if (list)
        peek_bytes(target, processes, list + rank * sizeof(int), count * sizeof(int));
    for (int i = 0; !list && i < count; i++)
        processes[i] = (int)(first + (rank + i) * stride);
}

static int by_number(const void *left, const void *right)
{
    return COMPARE(*(const int *)left, *(const int *)right);
}

static void list_members(const struct target *target, json_t *members, uintptr_t group)
{
    const int size = (int)peek(target, group, group.size);
    if (size < 1 || size > LARGEST_GROUP)
        return;
    scoped int *processes = allocate(size, sizeof *processes);
    read_processes(target, group, 0, size, processes);
    qsort(processes, size, sizeof *processes, by_number);
    for (int rank = 0; rank < size; rank++)
        json_array_append_new(members, json_integer(processes[rank]));
}

// The result is cached by the communicator's id, so that only one member's group is read.
static json_t *membership_of(const struct target *target, uintptr_t comm, const char *id)
{
    static json_t *cache;
    if (!cache)
        cache = json_object();
    json_t *membership = object_at(cache, id);
    if (json_object_size(membership))
        return membership;
    json_auto_t *members = json_array();
    const uintptr_t group = peek(target, comm, comm.group), peers = peek(target, comm, comm.peers);
    list_members(target, members, group);
    if (peers != group) // an intercommunicator
        list_members(target, members, peers);
    scoped char *ranges = ranges_of(members);
    scoped char *ranks = name_ranks(members);
    set_text(membership, "members", ranges);
    json_object_set_new(membership, "description", json_sprintf("a communicator of %s", ranks));
    return membership;
}

static void set_communicator(const struct target *target, json_t *object, uintptr_t comm)
{
    if (!peek(target, comm, comm.group)) {
        set_text(object, "communicator", "a communicator that this rank does not have");
        return;
    }
    scoped char *id = format("%" PRIx64, peek(target, comm, comm.id));
    const json_t *membership = membership_of(target, comm, id);
    const struct short_text name = peek_text(target, comm + target->table.comm.name.offset);
    set_text(object, "communicator", *name.text ? name.text : string_at(membership, "description"));
    set_text(object, "communicator_id", id);
    json_object_set(object, "members", json_object_get(membership, "members"));
}

json_t *describe_message(const struct target *target, const char *kind, uintptr_t comm,
                         int64_t peer, int64_t tag)
{
    json_t *message = json_pack("{ss}", "kind", kind);
    const uintptr_t peers = peek(target, comm, comm.peers);
    if (peer >= 0 && peers) {
        int process;
        read_processes(target, peers, (int)peer, 1, &process);
        set_integer(message, "peer", process);
        set_integer(message, "peer_in_communicator", peer);
    }
    if (tag >= 0)
        set_integer(message, "tag", tag);
    set_communicator(target, message, comm);
    return message;
}

// The tag of a message of the library's own would mean nothing to the user.
static void mark_if_internal(const struct target *target, json_t *message, uintptr_t context)
{
    const uint64_t id = peek(target, context, context.id);
    if ((int)(id % target->table.context.kinds) == target->table.context.user_kind)
        return;
    json_object_set_new(message, "internal", json_true());
    json_object_del(message, "tag");
}

static bool is_receive(const struct target *target, uintptr_t type)
{
    return type == (uintptr_t)target->table.request.receive_type;
}

static json_t *describe_transfer(const struct target *target, uintptr_t request, bool is_send)
{
    json_t *message = describe_message(
        target, is_send ? "send" : "receive", peek(target, request, request.subject),
        peek(target, request, request.peer), peek(target, request, request.tag));
    set_integer(message, "bytes", peek(target, request, request.bytes));
    const int64_t mode = peek(target, request, request.mode);
    if (is_send && mode != target->table.request.standard_mode)
        json_object_set_new(
            message, mode == target->table.request.synchronous_mode ? "synchronous" : "unbuffered",
            json_true());
    mark_if_internal(target, message, peek(target, request, request.context));
    return message;
}

static bool is_pending(const struct rank_table *table, const void *copy)
{
    return field_value(copy, table->request.active) &&
           !(field_value(copy, table->request.flags) & table->request.complete_flag);
}

json_t *describe_request(const struct target *target, uintptr_t request)
{
    const struct rank_table *table = &target->table;
    scoped char *copy = allocate(1, table->pool.slot_size);
    if (!peek_bytes(target, copy, request, table->pool.slot_size) || !is_pending(table, copy))
        return NULL;
    const uintptr_t type = field_value(copy, table->request.type);
    const uintptr_t subject = field_value(copy, table->request.subject);
    if (peek(target, type, request.type_is_transfer))
        return describe_transfer(target, request, !is_receive(target, type));
    json_t *description = json_object();
    set_text(description, "kind", peek_text(target, peek(target, type, request.type_name)).text);
    if ((uintptr_t)peek(target, subject, object.class) == (uintptr_t)table->object.comm_class)
        set_communicator(target, description, subject);
    return description;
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

static void add_if_send(const struct queues *queues, const void *copy, uintptr_t request)
{
    const struct target *target = queues->target;
    const struct rank_table *table = &target->table;
    const uintptr_t type = field_value(copy, table->request.type);
    const uintptr_t class = field_value(copy, table->object.class);
    if (class != (uintptr_t)table->object.request_class || !is_pending(table, copy) ||
        is_receive(target, type) || !peek(target, type, request.type_is_transfer))
        return;
    if (has_room(queues, "pending_sends"))
        json_array_append_new(queues->entries, describe_transfer(target, request, true));
    add_integer(queues->rank, "pending_sends", 1);
}

// A send that waits for its receive is in no list, so this searches the whole pool of requests.
static void add_sends(const struct queues *queues)
{
    enum { BATCH = 256 };
    const struct target *target = queues->target;
    const struct rank_table *table = &target->table;
    const size_t size = table->pool.slot_size;
    scoped char *batch = allocate(BATCH, size);
    int left;
    peek_bytes(target, &left, (uintptr_t)table->pool.slots_made, sizeof left);
    for (uint32_t i = 0; i < table->pool.chunk_count && left > 0; i++) {
        const uintptr_t chunk = peek_pointer(target, (uintptr_t)table->pool.chunks, i);
        const int slots = (int)min64(left, (int64_t)table->pool.first_chunk_slots << i);
        for (int slot = 0; slot < slots; slot++) {
            if (slot % BATCH == 0)
                peek_bytes(target, batch, chunk + slot * size, min64(BATCH, slots - slot) * size);
            add_if_send(queues, batch + slot % BATCH * size, chunk + slot * size);
        }
        left -= slots;
    }
}

static json_t *describe_posted(const struct target *target, uintptr_t context, uintptr_t link)
{
    return describe_request(target, link - target->table.request.link_offset);
}

static json_t *describe_unexpected(const struct target *target, uintptr_t context, uintptr_t link)
{
    const uintptr_t address = link - target->table.message.link_offset;
    json_t *message =
        describe_message(target, "unexpected", peek(target, context, context.comm),
                         peek(target, address, message.source), peek(target, address, message.tag));
    set_integer(message, "peer", peek(target, address, message.process));
    set_integer(message, "bytes", peek(target, address, message.bytes));
    mark_if_internal(target, message, context);
    return message;
}

// Adds the queue's length to the member `count` of the rank, and lists its first entries.
static void add_queue(const struct queues *queues, uintptr_t context, struct queue_fields queue,
                      const char *count,
                      json_t *(*describe)(const struct target *, uintptr_t context, uintptr_t link))
{
    const struct target *target = queues->target;
    int64_t left = peek_field(target, context, queue.length);
    if (left <= 0 || left > INT32_MAX)
        return;
    uintptr_t link = peek_field(target, context, queue.first);
    for (; left > 0 && link && has_room(queues, count); left--) {
        json_array_append_new(queues->entries, describe(target, context, link));
        add_integer(queues->rank, count, 1);
        link = peek(target, link, context.next_link);
    }
    add_integer(queues->rank, count, left);
}

static void add_contexts(const struct queues *queues, uintptr_t channel)
{
    const struct target *target = queues->target;
    const struct rank_table *table = &target->table;
    const uintptr_t buckets = peek(target, channel, channel.buckets);
    const int64_t bucket_count = min64(peek(target, channel, channel.bucket_count), MOST_STEPS);
    for (int i = 0, steps = 0; i < bucket_count; i++) {
        for (uintptr_t set = peek_pointer(target, buckets, i); set && steps++ < MOST_STEPS;
             set = peek(target, set, context.next_set)) {
            for (size_t kind = 0; kind < table->context.kinds; kind++) {
                const uintptr_t context =
                    set + table->context.first_offset + kind * table->context.size;
                add_queue(queues, context, table->context.posted, "posted_receives",
                          describe_posted);
                add_queue(queues, context, table->context.unexpected, "unexpected_messages",
                          describe_unexpected);
            }
        }
    }
}

static void add_packets(const struct target *target, json_t *rank, uintptr_t channel)
{
    const int64_t count = peek(target, channel, channel.link_count);
    if (count < 1 || count > LARGEST_GROUP)
        return;
    scoped uintptr_t *links = allocate(count, sizeof *links);
    peek_bytes(target, links, peek(target, channel, channel.links), count * sizeof *links);
    for (int i = 0; i < count; i++)
        add_integer(rank, "packets_sent", peek(target, links[i], channel.packets_sent));
}

void add_queues(const struct target *target, json_t *rank, bool listed)
{
    json_object_update_new(rank, json_pack("{si si si si}", "packets_sent", 0, "pending_sends", 0,
                                           "posted_receives", 0, "unexpected_messages", 0));
    const struct queues queues = {target, rank, listed ? list_at(rank, "queues") : NULL};
    add_sends(&queues);
    for (uint32_t i = 0; i < target->table.channel.count; i++) {
        const uintptr_t channel = peek_pointer(target, (uintptr_t)target->table.channel.table, i);
        add_contexts(&queues, channel);
        add_packets(target, rank, channel);
    }
}
