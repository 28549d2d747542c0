// Routes messages between nodes, and calls their handlers.
#include "common.h"
#include "mpiexec/outcome.h"
#include "mpiexec/remote/messages.h"
#include "mpiexec/remote/nodes.h"

#include <assert.h>

#define MESSAGE_SIZE(name) sizeof(struct name),
static const size_t record_sizes[] = {MESSAGES(MESSAGE_SIZE)};

static struct bytes own_messages;

static void route(struct frame_header frame, const void *record, const void *payload,
                  size_t payload_size)
{
    struct link *link = frame.to == self.node ? NULL : link_towards(frame.to);
    if (!link && frame.to != self.node)
        return;
    bytes_add_frame(link ? &link->unsent : &own_messages, frame, record, record_sizes[frame.kind],
                    payload, payload_size);
    if (link)
        link_flush(link);
}

// An agent reports its own failure before any other message, so that the root learns the cause
// before its effects, such as the deaths of ranks.
static void report_own_failure(void)
{
    static bool is_passed_on;
    if (is_root() || !outcome->failed || is_passed_on)
        return;
    is_passed_on = true;
    send_text(ROOT, node_failure, outcome->line, outcome->status);
}

void send_record(int to, enum message_kind kind, const void *record, const void *payload,
                 size_t payload_size)
{
    assert(kind < KIND_COUNT && (to != EVERY_AGENT || is_root()));
    report_own_failure();
    struct frame_header frame = {kind, self.node, to, 0};
    if (to != EVERY_AGENT) {
        route(frame, record, payload, payload_size);
        return;
    }
    for (frame.to = ROOT + 1; frame.to < node_count; frame.to++)
        if (nodes[frame.to].state == NODE_CONNECTED)
            route(frame, record, payload, payload_size);
}

static void dispatch(struct frame_header frame, const char *body)
{
    const size_t record_size = record_sizes[frame.kind];
    const struct delivery delivery = {frame.from, body + record_size, frame.size - record_size};
#define MESSAGE_CASE(name)                           \
    case KIND_##name:                                \
        handle_##name((const void *)body, delivery); \
        break;
    switch (frame.kind) {
        MESSAGES(MESSAGE_CASE)
    }
}

static bool is_well_formed(struct frame_header frame, int sender)
{
    return frame.kind < KIND_COUNT && frame.size >= record_sizes[frame.kind] &&
           frame.size - record_sizes[frame.kind] <= LONGEST_PAYLOAD &&
           (is_root() ? frame.from == sender : frame.to == self.node);
}

bool deliver_messages(int sender, struct bytes *arrived)
{
    struct frame_header frame;
    while (bytes_peek_frame(arrived, &frame)) {
        if (!is_well_formed(frame, sender))
            return false;
        if (bytes_size(arrived) - sizeof frame < frame.size)
            break;
        // An aligned copy, which stays valid if the handler sends messages.
        scoped char *body = allocate(1, frame.size + 1);
        memcpy(body, bytes_first(arrived) + sizeof frame, frame.size);
        arrived->start += sizeof frame + frame.size;
        if (frame.to == self.node)
            dispatch(frame, body);
        else
            route(frame, body, body + record_sizes[frame.kind],
                  frame.size - record_sizes[frame.kind]);
    }
    return true;
}

void deliver_own_messages(void)
{
    report_own_failure();
    deliver_messages(self.node, &own_messages);
}

bool has_own_messages(void)
{
    return bytes_size(&own_messages);
}
