// The sending half of a stream: ships the packets of a ring, and keeps them until they are
// consumed.
#include "stream.h"

#include "base/fatal.h"
#include "inward.h"

// Longer messages cost most providers a further protocol.
enum { USUAL_MESSAGE = 15 << 10 };

_Static_assert(sizeof(struct wire_header) + sizeof(struct stream_report) + sizeof(struct packet) +
                       (1 << MOST_PAYLOAD_ORDER) / 4 <=
                   LARGEST_MESSAGE,
               "any packet fits in a message");

struct stream *stream_of(struct peer *peer, int channel)
{
    struct stream *stream = peer->streams;
    while (stream && stream->channel != channel)
        stream = stream->next;
    if (likely(stream))
        return stream;
    stream = allocate_or_die(sizeof *stream);
    *stream = (struct stream){.next = peer->streams, .peer = peer, .channel = channel};
    list_init(&stream->early);
    list_init(&stream->watched);
    return peer->streams = stream;
}

static const struct packet *next_packet(const struct ring_reader *reader)
{
    return reader->end.ring ? ring_peek(reader) : NULL;
}

// Copies packets, and moves the reader past them. Returns how many bytes they take.
static size_t pack(struct ring_reader *reader, char *room)
{
    size_t used = 0;
    for (const struct packet *packet; (packet = next_packet(reader)); ring_pass(reader, packet)) {
        const size_t bytes = wire_packet_bytes(packet);
        if (used && used + bytes > USUAL_MESSAGE)
            break;
        memcpy(room + used, packet, sizeof *packet); // the next may cover its end
        if (packet->payload_bytes)
            memcpy(room + used + sizeof *packet,
                   ring_payload(&reader->end, packet->payload_position), bytes - sizeof *packet);
        used += bytes;
    }
    return used;
}

static bool ship_message(struct stream *stream)
{
    struct stream_report *report = peer_draft(stream->peer, MESSAGE_PACKETS);
    if (!report)
        return false;
    struct ring_reader reader = stream->unshipped;
    const struct inward_progress progress = inward_progress(stream);
    *report = (struct stream_report){.first = reader.end.position,
                                     .arrived = progress.arrived,
                                     .consumed = progress.consumed,
                                     .channel = stream->channel,
                                     .cell_order = log2_ceiling(reader.end.cell_count),
                                     .payload_order = log2_ceiling(reader.end.payload_size),
                                     .is_congested = load_relaxed(&own_mailbox->congested)};
    const size_t bytes = pack(&reader, (char *)(report + 1));
    report->wants_answer = stream->wants_answer && !next_packet(&reader);
    const bool has_asked = report->wants_answer;
    if (!peer_send(stream->peer, sizeof *report + bytes))
        return false;
    stream->unshipped = reader;
    if (reader.end.position > stream->most_shipped)
        stream->most_shipped = reader.end.position;
    stream->reported = progress;
    stream->must_report = false;
    stream->wants_answer &= !has_asked;
    return true;
}

bool stream_ship(struct stream *stream, bool *moved)
{
    stream->burst.held_back = 0;
    while (stream->must_report || stream->wants_answer || next_packet(&stream->unshipped)) {
        if (!ship_message(stream))
            return false;
        *moved = true;
    }
    return true;
}

static void give_back(struct stream *stream, uint64_t position)
{
    struct ring_reader *kept = &stream->kept;
    for (const struct packet *packet;
         kept->end.position < position && (packet = next_packet(kept));)
        if (packet->kind == PACKET_NEXT_TRACK)
            ring_follow_track(kept, packet);
        else
            ring_consume(kept, packet);
    if (kept->end.ring)
        kept->payload_passed = load_relaxed(&kept->end.ring->payload_read);

    // After a rewind, the peer may have what we were about to send again.
    if (stream->unshipped.end.position <= kept->end.position)
        stream->unshipped = *kept;
}

static void take_report(struct stream *stream, const struct stream_report *report)
{
    give_back(stream, report->consumed);
    if (report->arrived > stream->confirmed) {
        stream->confirmed = report->arrived;
        stream->peer->has_answered = true;
        if (stream->is_awaited)
            mailbox_wake(own_mailbox);
        stream->is_awaited &= stream_is_unconfirmed(stream);
    }
    if (report->wants_answer) {
        stream->must_report = true;
        peer_mark_busy(stream->peer);
    }
}

bool stream_take(struct peer *peer, const char *body, size_t bytes)
{
    const struct stream_report *report = (const void *)body;
    if (bytes < sizeof *report || report->channel >= MOST_CHANNELS)
        return false;
    struct stream *stream = stream_of(peer, report->channel);
    if (report->consumed > report->arrived || report->arrived > stream->most_shipped)
        return false;
    store_relaxed(&peer->stand_in.congested, report->is_congested);
    take_report(stream, report);
    return bytes == sizeof *report || inward_take(stream, report, bytes - sizeof *report);
}

bool stream_is_unconfirmed(const struct stream *stream)
{
    return stream->confirmed < stream->most_shipped || next_packet(&stream->unshipped);
}

bool stream_awaits_room(const struct stream *stream)
{
    const struct ring_end *end = &stream->kept.end;
    return end->ring &&
           is_worth_reporting(end, stream->unshipped.end.position - end->position,
                              stream->unshipped.payload_passed - stream->kept.payload_passed);
}

void stream_ask(struct stream *stream)
{
    stream->wants_answer = true;
    peer_mark_busy(stream->peer);
}

void streams_rewind(struct peer *peer)
{
    for (struct stream *stream = peer->streams; stream; stream = stream->next) {
        stream->unshipped = stream->kept;
        stream_ask(stream);
    }
}

void streams_discard(struct peer *peer)
{
    for (struct stream *stream = peer->streams; stream; stream = stream->next) {
        give_back(stream, UINT64_MAX);
        stream->confirmed = stream->most_shipped = stream->kept.end.position;
        stream->reported = inward_progress(stream);
    }
    mailbox_wake(own_mailbox);
}
