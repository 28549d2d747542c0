// Sending. The core writes packets straight into a registered buffer, which goes to the provider at
// once. Only what the provider or the peer cannot take yet is copied, to wait on the heap.
#include "base/fatal.h"
#include "common/clock.h"
#include "internal.h"
#include "mpit/settings.h"
#include "os/os.h"
#include "provider.h"

#include <assert.h>
#include <rdma/fi_errno.h>
#include <string.h>

enum {
    USUAL_MESSAGE = 15 << 10, // Most providers use a slower protocol for longer messages.
    QUEUE_LIMIT = 256 << 10,  // For each peer, until a thread has waited long for room.
    MOST_IN_FLIGHT = 32,      // For each peer, so that a stopped one leaves buffers for the others.
};

// A send costs a system call or a trip to the adapter, however short it is. So once the program has
// made a few in close succession with no poll between, further packets share a message.
enum { SENDS_BEFORE_BATCHING = 3, MOST_BATCHED = 128 };
#define CLOSE_SUCCESSION (2 * MICROSECOND)
#define LONGEST_BATCH_DELAY (200 * MICROSECOND)

_Static_assert(sizeof(struct wire_header) + sizeof(struct packet) + OFI_LARGEST_PAYLOAD <=
                   LARGEST_MESSAGE,
               "any packet fits in a message");

struct stream {
    struct packet draft; // The core fills it in between ofi_begin_packet and ofi_end_packet.
    struct peer *peer;
    int channel;
    struct burst {
        uint64_t poll_count; // As it was when the burst began.
        int64_t last_send;
        int sends, batched;
    } burst;
};

static _Atomic int64_t all_queued_bytes;

static void start_message(struct buffer *message, struct peer *peer, enum message_kind kind)
{
    message->peer = peer;
    message->bytes = sizeof(struct wire_header);
    *header_of(message) = (struct wire_header){.kind = kind};
}

void *peer_post(struct peer *peer, enum message_kind kind, size_t body_bytes)
{
    struct buffer *message = buffer_allocate(sizeof(struct wire_header) + body_bytes);
    start_message(message, peer, kind);
    message->bytes += body_bytes;
    list_append(&peer->control, &message->link);
    peer_mark_busy(peer);
    return header_of(message) + 1;
}

// The failure of an injected message is not reported. So the few messages that start and end a read
// are not injected, and can be sent again if they fail.
static bool may_inject(const struct buffer *message)
{
    return message->bytes <= fabric_largest_injection() &&
           header_of(message)->kind <= MESSAGE_PACKETS;
}

// On success the message belongs to the provider, or has been freed.
static int give_to_provider(struct peer *peer, struct buffer *message)
{
    if (may_inject(message)) {
        const int error = fabric_inject(peer->address, message);
        if (!error)
            buffer_free(message);
        return error;
    }
    if (peer->sends_in_flight >= MOST_IN_FLIGHT)
        return -FI_EAGAIN;
    struct buffer *sent = message->home == BUFFER_HEAP ? buffer_take(BUFFER_SEND_POOL) : message;
    if (!sent)
        return -FI_EAGAIN;
    if (sent != message) {
        sent->peer = peer;
        sent->bytes = message->bytes;
        copy_memory(sent->data, message->data, message->bytes);
    }
    const int error = fabric_send(peer->address, sent);
    if (sent != message)
        buffer_free(error ? sent : message);
    peer->sends_in_flight += !error;
    return error;
}

// Completes the header and sends the message, which is in no list. Returns false if the provider
// has not taken it.
static bool transmit(struct peer *peer, struct buffer *message)
{
    struct wire_header *header = header_of(message);
    const bool takes_number = wire_is_sequenced(header) && !header->sequence;
    const size_t bytes = message->bytes;
    peer_fill_header(peer, header);
    header->received = peer->received;
    if (takes_number)
        header->sequence = peer->sent + 1;
    const int error = give_to_provider(peer, message);
    if (error) {
        if (takes_number)
            header->sequence = 0;
        if (error != -FI_EAGAIN)
            peer->last_error = libfabric.strerror(-error);
        return false;
    }
    peer->sent += takes_number;
    peer->reported = peer->received;
    peer->is_connected |= !network_is_suspended();
    add_relaxed(&network.counts.messages, 1);
    add_relaxed(&network.counts.bytes, bytes);
    return true;
}

// A message that the provider says it has failed to send goes again under the same sequence number,
// so that the peer drops it if the first has arrived after all.
void send_ended(struct buffer *message, const char *error)
{
    struct peer *peer = message->peer;
    peer->sends_in_flight--;
    if (error)
        peer->last_error = error;
    if (error && wire_is_sequenced(header_of(message)) && peer_is_alive(peer)) {
        list_append(&peer->control, &buffer_move_to_heap(message, 0)->link);
        peer_mark_busy(peer);
    } else {
        buffer_free(message);
    }
}

static bool send_control(struct peer *peer)
{
    list_for_each_safe (link, &peer->control) {
        const bool is_out_of_band = header_of(buffer_at(link))->kind == MESSAGE_OUT_OF_BAND;
        list_remove(link);
        if (!transmit(peer, buffer_at(link))) {
            list_append(peer->control.next, link); // This puts it back at the head.
            return false;
        }
        peer->out_of_band_count -= is_out_of_band;
    }
    return true;
}

// A status is not queued, since it must describe the moment at which it leaves.
static bool send_status(struct peer *peer)
{
    struct buffer *message = buffer_take(BUFFER_SEND_POOL);
    if (!message)
        return false;
    start_message(message, peer, MESSAGE_STATUS);
    status_write(peer, (struct wire_status *)(header_of(message) + 1));
    message->bytes += sizeof(struct wire_status);
    if (!transmit(peer, message)) {
        buffer_free(message);
        return false;
    }
    peer->must_send_status = peer->wants_reply = false;
    return true;
}

// A registered buffer counts as what it would take on the heap.
static void count_queued(struct peer *peer, const struct buffer *message, int sign)
{
    const int64_t bytes = sign * max64((int64_t)message->bytes, USUAL_MESSAGE);
    add_relaxed(&peer->queued_bytes, bytes);
    add_relaxed(&all_queued_bytes, bytes);
}

static struct buffer *queue_message(struct peer *peer, int channel, size_t body_bytes)
{
    const bool goes_at_once = list_is_empty(&peer->packets) && peer_accepts_packets(peer);
    struct buffer *message = goes_at_once ? buffer_take(BUFFER_SEND_POOL) : NULL;
    if (!message)
        message = buffer_allocate(
            max64((int64_t)(sizeof(struct wire_header) + body_bytes), USUAL_MESSAGE));
    start_message(message, peer, MESSAGE_PACKETS);
    header_of(message)->channel = channel;
    list_append(&peer->packets, &message->link);
    count_queued(peer, message, 1);
    return message;
}

static bool send_packets(struct peer *peer)
{
    // A change of pressure travels in the header, so it needs a message even if that is empty.
    const uint8_t pressure = network.pressure;
    if (pressure != peer->told_pressure && list_is_empty(&peer->packets))
        queue_message(peer, 0, 0);
    list_for_each_safe (link, &peer->packets) {
        struct buffer *message = buffer_at(link);
        header_of(message)->pressure = pressure;
        list_remove(link);
        count_queued(peer, message, -1);
        if (!transmit(peer, message)) {
            count_queued(peer, message, 1);
            if (message->home != BUFFER_HEAP)
                message = buffer_move_to_heap(message, USUAL_MESSAGE);
            list_append(peer->packets.next, &message->link);
            return false;
        }
        peer->told_pressure = pressure;
        peer->last_with_packets = peer->sent;
        mailbox_wake(own_mailbox); // A thread may be waiting for room.
    }
    store_relaxed(&peer->may_overflow, false);
    return true;
}

bool peer_send_queued(struct peer *peer)
{
    if (unlikely(!peer_is_alive(peer))) {
        peer_discard_queued(peer);
        return true;
    }
    if (unlikely(!network.is_open))
        return true; // Opening it marks the peers as busy.
    const bool waits_to_connect = !peer_accepts_packets(peer) && peer_has_packets_to_send(peer);
    if (unlikely(waits_to_connect) && !peer_connect(peer))
        return false;
    if (peer_accepts_packets(peer))
        reads_request(peer);
    const bool needs_address = peer->must_send_status || !list_is_empty(&peer->control);
    if (unlikely(!peer_has_address(peer)) && needs_address && !peer_look_up(peer))
        return false;
    // The status goes first, or an endless flow of packets would keep the peer from being probed.
    return !peer_has_address(peer) ||
           ((!peer->must_send_status || send_status(peer)) && writes_start(peer) &&
            send_control(peer) && (!peer_accepts_packets(peer) || send_packets(peer)));
}

void peer_discard_queued(struct peer *peer)
{
    buffer_free_all(&peer->packets);
    buffer_free_all(&peer->control);
    add_relaxed(&all_queued_bytes, -load_relaxed(&peer->queued_bytes));
    store_relaxed(&peer->queued_bytes, 0);
    store_relaxed(&peer->is_paused, false);
    peer->out_of_band_count = 0;
    peer->must_send_status = false;
}

struct stream *ofi_stream_open(int process, int channel, const _Atomic bool **is_congested)
{
    struct stream *stream = allocate_lines_or_die(sizeof *stream);
    network_lock();
    stream->peer = peer_of(process);
    network_unlock();
    stream->channel = channel;
    *is_congested = &stream->peer->is_congested;
    return stream;
}

// Bulk data waits in the program's buffer rather than in the queue, where it would be copied twice.
bool ofi_has_room(const struct stream *stream, bool is_bulk)
{
    const struct peer *peer = stream->peer;
    const int64_t queued = load_relaxed(&peer->queued_bytes);
    if (load_relaxed(&peer->is_paused) || load_relaxed(&peer->state) == PEER_LOST)
        return false;
    return is_bulk ? queued <= USUAL_MESSAGE
                   : queued < QUEUE_LIMIT ||
                         (load_relaxed(&peer->may_overflow) &&
                          load_relaxed(&all_queued_bytes) < setting(overflow_limit));
}

void ofi_allow_overflow(struct stream *stream)
{
    store_relaxed(&stream->peer->may_overflow, true);
}

static struct buffer *last_queued(const struct peer *peer)
{
    return list_is_empty(&peer->packets) ? NULL : buffer_at(peer->packets.previous);
}

static void send_or_mark_busy(struct peer *peer)
{
    if (!peer_send_queued(peer))
        peer_mark_busy(peer);
}

struct packet *ofi_begin_packet(struct stream *stream, uint64_t position, int64_t payload_bytes,
                                char **payload)
{
    struct peer *peer = stream->peer;
    const size_t bytes = sizeof(struct packet) + round_up(payload_bytes, sizeof(uint64_t));
    network_lock();
    struct buffer *message = last_queued(peer);
    if (!message || header_of(message)->channel != stream->channel ||
        message->bytes + bytes > USUAL_MESSAGE) {
        if (message && message->home != BUFFER_HEAP) // It holds a batch, which is now complete.
            send_or_mark_busy(peer);
        message = queue_message(peer, stream->channel, bytes);
    }
    if (message->bytes == sizeof(struct wire_header))
        header_of(message)->first_packet = (uint32_t)position;
    *payload = message->data + message->bytes + sizeof(struct packet);
    return &stream->draft;
}

// Returns whether the packet that has just been queued should wait for more to share its message.
static bool joins_batch(struct burst *burst, const struct buffer *message)
{
    if (burst->poll_count != program_poll_count)
        *burst = (struct burst){.poll_count = program_poll_count};
    if (burst->sends < SENDS_BEFORE_BATCHING || burst->batched >= MOST_BATCHED ||
        message->bytes > USUAL_MESSAGE)
        return false;
    const int64_t now = clock_now(), before = burst->last_send;
    burst->last_send = now;
    return now - before < CLOSE_SUCCESSION;
}

void ofi_end_packet(struct stream *stream, int64_t payload_bytes)
{
    struct peer *peer = stream->peer;
    struct burst *burst = &stream->burst;
    struct buffer *message = last_queued(peer);
    stream->draft.payload_bytes = (uint32_t)payload_bytes;
    memcpy(message->data + message->bytes, &stream->draft, sizeof stream->draft);
    count_queued(peer, message, -1);
    message->bytes += wire_packet_bytes(&stream->draft);
    count_queued(peer, message, 1);
    assert(message->bytes <= message->capacity);
    if (joins_batch(burst, message)) {
        peer_mark_busy(peer);
        if (burst->batched++ == 0)
            progress_wake_within(LONGEST_BATCH_DELAY);
    } else {
        burst->batched = 0;
        send_or_mark_busy(peer);
        if (++burst->sends >= SENDS_BEFORE_BATCHING)
            burst->last_send = clock_now();
    }
    network_unlock();
}
