// Carries messages between nodes.
#include "post.h"

#include "common.h"
#include "nodes.h"
#include "verdict.h"

#include <stdlib.h>

#define MESSAGE_SIZE(name) sizeof(struct name),
static const size_t record_sizes[] = {MESSAGES(MESSAGE_SIZE)};

static struct bytes own_mail;

static void append(struct bytes *bytes, struct envelope envelope, const void *record,
                   const void *tail)
{
    bytes_add(bytes, &envelope, sizeof envelope);
    bytes_add(bytes, record, record_sizes[envelope.kind]);
    bytes_add(bytes, tail, envelope.size - record_sizes[envelope.kind]);
}

static void route(struct envelope envelope, const void *record, const void *tail)
{
    struct link *link = envelope.to == self.node ? NULL : link_towards(envelope.to);
    if (envelope.to == self.node) {
        append(&own_mail, envelope, record, tail);
    } else if (link) {
        append(&link->unsent, envelope, record, tail);
        link_flush(link);
    }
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
    pass_on_verdict();
    struct envelope envelope = {kind, self.node, to, record_sizes[kind] + tail_size};
    if (to != EVERY_AGENT) {
        route(envelope, record, tail);
        return;
    }
    for (envelope.to = ROOT + 1; envelope.to < node_count; envelope.to++)
        if (nodes[envelope.to].state == NODE_PRESENT)
            route(envelope, record, tail);
}

static void hand_over(struct envelope envelope, const char *body)
{
    const size_t record_size = record_sizes[envelope.kind];
    const struct delivery delivery = {envelope.from, body + record_size,
                                      envelope.size - record_size};
#define MESSAGE_CASE(name)                         \
    case KIND_##name:                              \
        hear_##name((const void *)body, delivery); \
        break;
    switch (envelope.kind) {
        MESSAGES(MESSAGE_CASE)
    default:
        break;
    }
}

static bool is_well_formed(struct envelope envelope, int sender)
{
    return envelope.kind < KIND_COUNT && envelope.size >= record_sizes[envelope.kind] &&
           envelope.size - record_sizes[envelope.kind] <= LONGEST_TAIL &&
           (is_root() ? envelope.from == sender : envelope.to == self.node);
}

bool post_deliver(int sender, struct bytes *arrived)
{
    struct envelope envelope;
    while (bytes_size(arrived) >= sizeof envelope) {
        memcpy(&envelope, bytes_first(arrived), sizeof envelope);
        if (!is_well_formed(envelope, sender))
            return false;
        if (bytes_size(arrived) - sizeof envelope < envelope.size)
            break;
        char *body = allocate(1, envelope.size + 1); // aligned, and safe from what the hearer posts
        memcpy(body, bytes_first(arrived) + sizeof envelope, envelope.size);
        arrived->start += sizeof envelope + envelope.size;
        if (envelope.to == self.node)
            hand_over(envelope, body);
        else
            route(envelope, body, body + record_sizes[envelope.kind]);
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
