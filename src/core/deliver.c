// Reads the rings of a channel, and matches what they bring.
#include "core/protocol.h"

// So many packets from one ring, then the others get their turn.
enum { BATCH = 64, RUNG_RINGS = 16 };

// Returns whether the receive that it matched is one that a thread is blocked on, or the last.
static always_inline bool match_message(struct channel *channel, uint64_t id,
                                        const struct envelope *envelope)
{
    struct context *context = channel->contexts.recent;
    if (unlikely(!context || context->id != id))
        context = context_find(channel, id);
    struct match_entry *entry =
        match_find_receive(&context->posted, envelope->source, envelope->tag);
    if (unlikely(!entry)) {
        const struct envelope copy = *envelope; // so that the usual path keeps it in registers
        unexpected_add(context, &copy);
        return false;
    }
    match_remove(&context->posted, entry);
    struct request *receive = container_of(entry, struct request, transfer.entry);
    const bool blocking = receive->blocking;
    deliver_to(receive, envelope, false);
    return blocking || list_is_empty(&context->posted.order);
}

static always_inline struct envelope open_envelope(const struct ring_reader *reader,
                                                   const struct packet *packet)
{
    struct envelope envelope = {.source = packet->source,
                                .tag = packet->tag,
                                .data = packet->inline_data,
                                .carried = packet->inline_bytes,
                                .process = reader->process,
                                .position = (uint32_t)reader->end.position};
    if (packet->payload_bytes || packet->kind != PACKET_EAGER) {
        envelope.data = ring_payload(&reader->end, packet->payload_position);
        envelope.carried = packet->payload_bytes;
    }
    envelope.length = envelope.carried;
    return envelope;
}

static void match_offer(struct channel *channel, struct ring_reader *reader,
                        const struct packet *packet)
{
    struct envelope envelope = open_envelope(reader, packet);
    envelope.send = packet->words[0];
    envelope.serial = packet->words[1];
    envelope.length = (int64_t)packet->words[2];
    envelope.address = packet->words[3];
    match_message(channel, packet->context, &envelope);
}

static never_inline void deliver_other(struct channel *channel, struct ring_reader *reader,
                                       const struct packet *packet)
{
    if (packet->kind == PACKET_NEXT_TRACK) {
        ring_follow_track(reader, packet);
        return;
    }
    if (packet->kind == PACKET_OFFER)
        match_offer(channel, reader, packet);
    else
        offer_answered(channel, reader, packet);
    ring_consume(reader, packet);
}

// Stops at such a message. What follows it is better off in the ring, from where the next receive
// takes it with one copy, and to look at the next cell would fetch it from the sender's cache.
static void read_ring(struct channel *channel, struct ring_reader *reader,
                      const struct packet *packet)
{
    reader->was_busy = true;
    for (int left = BATCH;;) {
        bool stop = false;
        if (likely(packet->kind == PACKET_EAGER)) {
            const struct envelope envelope = open_envelope(reader, packet);
            stop = match_message(channel, packet->context, &envelope);
            ring_consume(reader, packet);
        } else {
            deliver_other(channel, reader, packet);
        }
        if (stop || --left == 0)
            return;
        packet = ring_peek(reader);
        if (!packet)
            return;
    }
}

static never_inline bool answer_doorbell(struct channel *channel)
{
    int rings = 0;
    for (struct ring_reader *reader; rings < RUNG_RINGS; rings++) {
        reader = port_next_rung(&channel->port);
        if (!reader)
            break;
        read_ring(channel, reader, ring_peek(reader));
    }
    return rings > 0;
}

bool deliver_packets(struct channel *channel)
{
    struct port *port = &channel->port;
    bool moved = unlikely(port_was_rung(port)) && answer_doorbell(channel);
    for (int i = 0; i < load_relaxed(&port->polled_count); i++) {
        struct ring_reader *reader = load_relaxed(&port->polled[i]);
        const struct packet *packet = ring_peek(reader);
        if (packet) {
            read_ring(channel, reader, packet);
            moved = true;
        }
    }
    return moved;
}
