// Carries messages between nodes.
#include "post.h"

#include "common.h"
#include "nodes.h"
#include "verdict.h"

#include <assert.h>
#include <stdlib.h>

#define MESSAGE_SIZE(name) sizeof(struct name),
static const size_t record_sizes[] = {MESSAGES(MESSAGE_SIZE)};

static struct bytes own_mail;

static void route(struct frame_header frame, const void *record, const void *tail, size_t tail_size)
{
    struct link *link = frame.to == self.node ? NULL : link_towards(frame.to);
    if (!link && frame.to != self.node)
        return;
    bytes_add_frame(link ? &link->unsent : &own_mail, frame, record, record_sizes[frame.kind], tail,
                    tail_size);
    if (link)
        link_flush(link);
}

// An agent's own failure goes ahead of all that follows from it, such as the deaths of its ranks.
static void pass_on_verdict(void)
{
    static bool is_passed_on;
    if (is_root() || !verdict->failed || is_passed_on)
        return;
    is_passed_on = true;
    post_text(ROOT, failure, verdict->line, verdict->status);
}

void post_message(int to, enum message_kind kind, const void *record, const void *tail,
                  size_t tail_size)
{
    assert(kind < KIND_COUNT && (to != EVERY_AGENT || is_root()));
    pass_on_verdict();
    struct frame_header frame = {kind, self.node, to, 0};
    if (to != EVERY_AGENT) {
        route(frame, record, tail, tail_size);
        return;
    }
    for (frame.to = ROOT + 1; frame.to < node_count; frame.to++)
        if (nodes[frame.to].state == NODE_PRESENT)
            route(frame, record, tail, tail_size);
}

static void hand_over(struct frame_header frame, const char *body)
{
    const size_t record_size = record_sizes[frame.kind];
    const struct delivery delivery = {frame.from, body + record_size, frame.size - record_size};
#define MESSAGE_CASE(name)                         \
    case KIND_##name:                              \
        hear_##name((const void *)body, delivery); \
        break;
    switch (frame.kind) {
        MESSAGES(MESSAGE_CASE)
    default:
        break;
    }
}

static bool is_well_formed(struct frame_header frame, int sender)
{
    return frame.kind < KIND_COUNT && frame.size >= record_sizes[frame.kind] &&
           frame.size - record_sizes[frame.kind] <= LONGEST_TAIL &&
           (is_root() ? frame.from == sender : frame.to == self.node);
}

bool post_deliver(int sender, struct bytes *arrived)
{
    struct frame_header frame;
    while (bytes_peek_frame(arrived, &frame)) {
        if (!is_well_formed(frame, sender))
            return false;
        if (bytes_size(arrived) - sizeof frame < frame.size)
            break;
        char *body = allocate(1, frame.size + 1); // aligned, and safe from what the hearer posts
        memcpy(body, bytes_first(arrived) + sizeof frame, frame.size);
        arrived->start += sizeof frame + frame.size;
        if (frame.to == self.node)
            hand_over(frame, body);
        else
            route(frame, body, body + record_sizes[frame.kind],
                  frame.size - record_sizes[frame.kind]);
        free(body);
    }
    return true;
}

void post_deliver_own(void)
{
    pass_on_verdict();
    post_deliver(self.node, &own_mail);
}

bool post_has_own(void)
{
    return bytes_size(&own_mail);
}
