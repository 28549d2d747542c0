// Packets from one process to another on one channel.
//
// A packet is one cache line, which holds its own "ready" stamp and a small message. Longer
// payloads lie in a second circle of bytes, so that they can never be mistaken for a stamp.
#pragma once

#include "shm/mailbox.h"
#include "shm/remote.h"

enum { PACKET_INLINE_BYTES = 40, PACKET_WORDS = 4 };

struct packet {
    _Atomic uint16_t stamp; // the number of the lap in which it was written
    uint8_t kind;
    uint8_t inline_bytes;
    uint32_t payload_bytes;
    uint64_t context;
    int source, tag;
    union {
        char inline_data[PACKET_INLINE_BYTES];
        struct {
            uint64_t payload_position;
            uint64_t words[PACKET_WORDS];
        };
    };
} line_aligned;

_Static_assert(sizeof(struct packet) == CACHE_LINE, "a packet crosses between cores in one piece");

// The shared part, in the receiver's segment. Positions count up for ever.
struct ring {
    struct process_id sender;
    uint64_t next_new;       // in the stack of new rings
    uint64_t payload_offset; // of the circle of bytes
    uint32_t payload_size;
    uint8_t log_cells;
    _Atomic bool polled; // else the sender must ring the doorbell

    _Atomic uint64_t cells_read __attribute__((aligned(2 * CACHE_LINE)));
    _Atomic uint64_t payload_read;

    struct shared_copy copy __attribute__((aligned(2 * CACHE_LINE))); // of what goes the other way
    struct packet cells[] __attribute__((aligned(2 * CACHE_LINE)));
};

// What both ends keep to themselves.
struct ring_end {
    struct ring *ring;
    _Atomic uint64_t position;
    uint32_t cell_mask;
    uint32_t payload_size;
    uint8_t log_cells;
    char *payload;
    struct mailbox *peer;
};

struct ring_writer {
    struct ring_end end;
    uint64_t cell_limit; // positions below these are known to be free
    uint64_t payload_limit;
    uint64_t payload_position;
    _Atomic uint64_t *doorbell;
};

struct ring_reader {
    struct ring_end end;
    uint64_t offset; // of the ring
    int process;
    bool was_busy; // since it was last considered for leaving the polled set
    uint64_t bell;
    struct ring_reader *next_with_bell, *next_of_port;
};

// Makes a ring to the process, and tells it so.
void ring_open(struct ring_writer *writer, int process, int channel);
void ring_accept(struct ring_reader *reader, uint64_t offset, int process);
// Frees a ring whose sender has ended.
void ring_close(struct ring_reader *reader);
// Looks for room that the reader has made.
bool ring_find_room(struct ring_writer *writer, uint64_t payload_end);
void ring_ring_doorbell(struct ring_writer *writer);

static inline uint16_t ring_stamp(const struct ring_end *end, uint64_t position)
{
    return (uint16_t)((position >> end->log_cells) + 1);
}

// Any payload up to this size fits once the reader has caught up.
static inline int64_t ring_largest_payload(const struct ring_writer *writer)
{
    return writer->end.payload_size / 4;
}

static inline char *ring_payload(const struct ring_end *end, uint64_t position)
{
    return end->payload + (position & (end->payload_size - 1));
}

// The next packet, to fill in and publish; NULL if the ring is full.
static inline struct packet *ring_claim(struct ring_writer *writer)
{
    const uint64_t position = load_relaxed(&writer->end.position);
    if (unlikely(position == writer->cell_limit) && !ring_find_room(writer, 0))
        return NULL;
    return &writer->end.ring->cells[position & writer->end.cell_mask];
}

// Room for a payload, in one piece, to go with a packet that has been claimed; NULL if there is
// none. The packet is not touched yet: the reader is polling it.
static inline char *ring_claim_payload(struct ring_writer *writer, int64_t bytes)
{
    const uint64_t size = writer->end.payload_size;
    uint64_t start = writer->payload_position;
    if ((start & (size - 1)) + bytes > size)
        start = round_up((int64_t)start, (int64_t)size);
    const uint64_t end = start + round_up(bytes, CACHE_LINE);
    if (unlikely(end > writer->payload_limit) && !ring_find_room(writer, end))
        return NULL;
    writer->payload_position = end;
    return ring_payload(&writer->end, start);
}

// Sends the claimed packet, with the payload that was claimed for it, if any.
static inline void ring_publish(struct ring_writer *writer, struct packet *packet,
                                int64_t payload_bytes)
{
    packet->payload_bytes = (uint32_t)payload_bytes;
    if (payload_bytes)
        packet->payload_position = writer->payload_position - round_up(payload_bytes, CACHE_LINE);
    const uint64_t position = load_relaxed(&writer->end.position);
    store_release(&packet->stamp, ring_stamp(&writer->end, position)); // pairs with ring_peek
    store_relaxed(&writer->end.position, position + 1);
    if (unlikely(!load_relaxed(&writer->end.ring->polled)))
        ring_ring_doorbell(writer);
    mailbox_wake(writer->end.peer);
}

// The next packet, if it has come. Without the channel's lock, the answer is only a hint.
static inline const struct packet *ring_peek(const struct ring_reader *reader)
{
    const uint64_t position = load_relaxed(&reader->end.position);
    const struct packet *packet = &reader->end.ring->cells[position & reader->end.cell_mask];
    return load_acquire(&packet->stamp) == ring_stamp(&reader->end, position) ? packet : NULL;
}

// Gives the packet back. Cells are returned an eighth of the ring at a time, so that a writer that
// waits for room does not fight over the line. The releases pair with ring_find_room.
static inline void ring_consume(struct ring_reader *reader, const struct packet *packet)
{
    struct ring *ring = reader->end.ring;
    const uint64_t position = load_relaxed(&reader->end.position) + 1;
    store_relaxed(&reader->end.position, position);
    if (packet->payload_bytes)
        store_release(&ring->payload_read,
                      packet->payload_position + round_up(packet->payload_bytes, CACHE_LINE));
    else if (likely(position & (reader->end.cell_mask >> 3)))
        return;
    store_release(&ring->cells_read, position);
    mailbox_wake(reader->end.peer);
}
