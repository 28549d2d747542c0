// The receiving half of a stream: writes the packets that arrive into the twin of the sender's
// ring. The two have one size and take the same packets, so whatever was sent finds room.
#include "inward.h"

#include "base/fatal.h"

#include <stdlib.h>

enum { LEAST_PAYLOAD_ORDER = 10 };

struct early_message {
    struct list link;
    uint64_t first;
    size_t bytes;
    char packets[];
};

static struct list watched = LIST_EMPTY(watched);

struct inward_progress inward_progress(const struct stream *stream)
{
    const struct ring_end *end = &stream->inward.end;
    if (!end->ring)
        return (struct inward_progress){0};
    // The acquires pair with ring_consume. The payload comes first, so that it is not overstated.
    const uint64_t payload = load_acquire(&end->ring->payload_read);
    return (struct inward_progress){end->position, load_acquire(&end->ring->cells_read), payload};
}

static bool sender_may_need_room(const struct stream *stream)
{
    const struct ring_writer *writer = &stream->inward;
    return is_worth_reporting(&writer->end, writer->end.position - stream->reported.consumed,
                              writer->payload_position - stream->reported.payload_consumed);
}

void inward_notice_room(void)
{
    list_for_each_safe (link, &watched) {
        struct stream *stream = container_of(link, struct stream, watched);
        const struct inward_progress now = inward_progress(stream);
        if (!sender_may_need_room(stream)) {
            list_remove(link);
            list_init(link);
        } else if (is_worth_reporting(&stream->inward.end, now.consumed - stream->reported.consumed,
                                      now.payload_consumed - stream->reported.payload_consumed)) {
            stream->must_report = true;
            peer_mark_busy(stream->peer);
        }
    }
}

bool inward_is_watching(void)
{
    return !list_is_empty(&watched);
}

static bool write_packet(struct ring_writer *writer, const struct packet *sent, const char *payload)
{
    if (sent->kind == PACKET_NEXT_TRACK) {
        ring_leave_track(writer);
        return true;
    }
    const uint32_t bytes = sent->payload_bytes;
    const bool is_too_long = bytes ? bytes > ring_largest_payload(writer)
                                   : !sent->kind && sent->inline_bytes > PACKET_INLINE_BYTES;
    struct packet *packet = is_too_long ? NULL : ring_claim(writer, bytes);
    if (!packet)
        return false;
    if (bytes)
        memcpy(ring_take_payload(writer, bytes), payload, bytes);
    const size_t skip = offsetof(struct packet, kind); // the stamp goes last
    memcpy((char *)packet + skip, (const char *)sent + skip, sizeof *packet - skip);
    ring_publish(writer, packet, bytes);
    return true;
}

// Leaves out those that have come before.
static bool write_packets(struct ring_writer *writer, uint64_t position, const char *packets,
                          size_t bytes)
{
    for (size_t used = 0; used < bytes; position++) {
        struct packet sent = {0};
        memcpy(&sent, packets + used, min64((int64_t)(bytes - used), sizeof sent));
        if (wire_packet_bytes(&sent) > bytes - used)
            return false;
        if (position == writer->end.position &&
            !write_packet(writer, &sent, packets + used + sizeof sent))
            return false;
        used += wire_packet_bytes(&sent);
    }
    return true;
}

static void keep_early(struct stream *stream, uint64_t first, const char *packets, size_t bytes)
{
    struct early_message *message = allocate_or_die(sizeof *message + bytes);
    *message = (struct early_message){.first = first, .bytes = bytes};
    memcpy(message->packets, packets, bytes);
    struct list *next = &stream->early;
    while (next->previous != &stream->early &&
           container_of(next->previous, struct early_message, link)->first > first)
        next = next->previous;
    list_append(next, &message->link);
}

static bool write_early(struct stream *stream)
{
    bool make_sense = true;
    list_for_each_safe (link, &stream->early) {
        struct early_message *message = container_of(link, struct early_message, link);
        if (message->first > stream->inward.end.position)
            break;
        make_sense &=
            write_packets(&stream->inward, message->first, message->packets, message->bytes);
        list_remove(link);
        free(message);
    }
    return make_sense;
}

static bool open_ring(struct stream *stream, const struct stream_report *report)
{
    if (!report->cell_order || report->cell_order > MOST_CELL_ORDER ||
        report->payload_order < LEAST_PAYLOAD_ORDER || report->payload_order > MOST_PAYLOAD_ORDER)
        return false;
    ring_open_inward(&stream->inward, stream->peer->process, stream->channel,
                     (struct ring_size){1U << report->cell_order, 1U << report->payload_order});
    return true;
}

bool inward_take(struct stream *stream, const struct stream_report *report, size_t bytes)
{
    const char *packets = (const char *)(report + 1);
    if (unlikely(!stream->inward.end.ring) && !open_ring(stream, report))
        return false;
    if (unlikely(report->first > stream->inward.end.position)) {
        keep_early(stream, report->first, packets, bytes);
        return true;
    }
    const bool make_sense =
        write_packets(&stream->inward, report->first, packets, bytes) && write_early(stream);
    if (list_is_empty(&stream->watched) && sender_may_need_room(stream))
        list_append(&watched, &stream->watched);
    return make_sense;
}
