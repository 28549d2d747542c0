// Receiving. Messages are checked and put in order, and those with packets wait in their channel's
// inbox. The core reads them from the very buffer that the provider has filled, unless so many are
// waiting that the provider needs the buffer back.
#include "internal.h"
#include "mpit/settings.h"

#include <string.h>

static struct inbox {
    struct list messages; // Under the network's lock. Its links are NULL until its first use.
    // The rest belongs to the thread that holds the channel's lock.
    struct buffer *current;
    size_t offset;
    uint32_t position;
    struct packet packet; // A copy, since the one in the message is unaligned and may be cut short.
} inboxes[MOST_CHANNELS];

_Atomic uint64_t ofi_pending_channels;

static int64_t heap_bytes; // Of the received messages that have been moved to the heap.
static bool is_paused;

// A peer that last heard of no pressure is told of new pressure only when it next sends packets.
void receive_update_pressure(void)
{
    const uint8_t pressure = (load_relaxed(&own_mailbox->congested) ? PRESSURE_CONGESTED : 0) |
                             (is_paused ? PRESSURE_PAUSED : 0);
    if (likely(pressure == network.pressure))
        return;
    network.pressure = pressure;
    peer_for_each (peer)
        if (peer->told_pressure)
            peer_mark_busy(peer);
}

static void count_heap(const struct buffer *message, int sign)
{
    if (message->home != BUFFER_HEAP)
        return;
    heap_bytes += sign * (int64_t)(sizeof *message + message->bytes);
    is_paused = heap_bytes > setting(overflow_limit) / (is_paused ? 2 : 1);
}

static struct buffer *keep(struct buffer *message)
{
    if (message->home == BUFFER_HEAP || !fabric_needs_receive_buffers())
        return message;
    message = buffer_move_to_heap(message, 0);
    count_heap(message, 1);
    return message;
}

static void release(struct buffer *message)
{
    count_heap(message, -1);
    buffer_free(message);
}

// Copies the packet at the offset, and returns the offset of the next.
static size_t read_packet(const struct buffer *message, size_t offset, struct packet *packet)
{
    if (likely(message->capacity - offset >= sizeof *packet))
        memcpy(packet, message->data + offset, sizeof *packet);
    else
        memcpy(memset(packet, 0, sizeof *packet), message->data + offset, message->bytes - offset);
    return offset + wire_packet_bytes(packet);
}

static bool is_well_formed(const struct buffer *message)
{
    const struct wire_header *header = header_of(message);
    if (header->kind != MESSAGE_PACKETS)
        return header->kind <= MESSAGE_READ_FAILED &&
               message->bytes == sizeof *header + sizeof(struct wire_read);
    size_t offset = sizeof *header;
    for (struct packet packet; offset < message->bytes;) {
        offset = read_packet(message, offset, &packet);
        if (!packet.kind && !packet.payload_bytes && packet.inline_bytes > PACKET_INLINE_BYTES)
            return false;
    }
    return offset == message->bytes && header->channel < MOST_CHANNELS;
}

static void take_packets(struct peer *peer, struct buffer *message)
{
    const struct wire_header *header = header_of(message);
    const uint64_t bit = UINT64_C(1) << header->channel;
    struct inbox *inbox = &inboxes[header->channel];
    store_relaxed(&peer->is_congested, header->pressure & PRESSURE_CONGESTED);
    store_relaxed(&peer->is_paused, header->pressure & PRESSURE_PAUSED);
    if (unlikely(!inbox->messages.next)) {
        list_init(&inbox->messages);
        atomic_fetch_or(&own_mailbox->channels, bit);
    }
    list_append(&inbox->messages, &keep(message)->link);
    store_relaxed(&ofi_pending_channels, load_relaxed(&ofi_pending_channels) | bit);
    if (unlikely(peer->told_pressure != network.pressure))
        peer_mark_busy(peer);
    mailbox_wake(own_mailbox);
}

static void take_in_order(struct peer *peer, struct buffer *message)
{
    const struct wire_header *header = header_of(message);
    status_note_received(peer, ++peer->received);
    if (likely(header->kind == MESSAGE_PACKETS)) {
        take_packets(peer, message);
    } else {
        read_take_message(peer, header->kind, (const struct wire_read *)(header + 1));
        release(message);
    }
}

static uint64_t sequence_at(struct list *link)
{
    return header_of(buffer_at(link))->sequence;
}

// Returns false for a duplicate.
static bool take_sequenced(struct peer *peer, struct buffer *message)
{
    const uint64_t sequence = header_of(message)->sequence;
    if (unlikely(sequence != peer->received + 1)) {
        struct list *before = peer->early.previous;
        while (before != &peer->early && sequence_at(before) > sequence)
            before = before->previous;
        if (sequence <= peer->received ||
            (before != &peer->early && sequence_at(before) == sequence))
            return false;
        list_append(before->next, &keep(message)->link);
        return true;
    }
    take_in_order(peer, message);
    list_for_each_safe (link, &peer->early) {
        if (sequence_at(link) != peer->received + 1)
            break;
        list_remove(link);
        take_in_order(peer, buffer_at(link));
    }
    return true;
}

// Returns false if the message is to be dropped. Otherwise it has been kept or freed.
static bool take(struct buffer *message)
{
    const struct wire_header *header = header_of(message);
    struct peer *peer = message->peer = peer_identify(message);
    if (!peer || load_relaxed(&peer->state) == PEER_LOST || header->received > peer->sent)
        return false;
    status_note_header(peer, header);
    if (likely(wire_is_sequenced(header)))
        return is_well_formed(message) && take_sequenced(peer, message);
    const size_t bytes = message->bytes - sizeof *header;
    if (!(header->kind == MESSAGE_STATUS ? status_take : out_of_band_take)(peer, header + 1, bytes))
        return false;
    buffer_free(message);
    return true;
}

void receive_message(struct buffer *message)
{
    if (likely(take(message)))
        return;
    add_relaxed(&network.counts.dropped, 1);
    buffer_free(message);
}

// Frees the current message, and returns whether there is another.
static bool open_next_message(struct inbox *inbox, int channel)
{
    network_lock();
    if (inbox->current)
        release(inbox->current);
    inbox->current = list_is_empty(&inbox->messages) ? NULL : buffer_at(inbox->messages.next);
    if (inbox->current) {
        list_remove(&inbox->current->link);
        inbox->offset = sizeof(struct wire_header);
        inbox->position = header_of(inbox->current)->first_packet;
    } else {
        store_relaxed(&ofi_pending_channels,
                      load_relaxed(&ofi_pending_channels) & ~(UINT64_C(1) << channel));
    }
    network_unlock();
    return inbox->current;
}

// The packets of a lost peer are skipped, since they may name requests that have since failed.
bool network_next_packet(int channel, struct incoming *incoming)
{
    struct inbox *inbox = &inboxes[channel];
    while (!inbox->current || inbox->offset == inbox->current->bytes ||
           load_relaxed(&inbox->current->peer->state) == PEER_LOST)
        if (!open_next_message(inbox, channel))
            return false;
    const struct buffer *message = inbox->current;
    *incoming = (struct incoming){.packet = &inbox->packet,
                                  .payload = message->data + inbox->offset + sizeof(struct packet),
                                  .process = message->peer->process,
                                  .position = inbox->position++};
    inbox->offset = read_packet(message, inbox->offset, &inbox->packet);
    return true;
}
