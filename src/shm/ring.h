// Packets from one process to another on one channel.
//
// A packet is one cache line, which holds its own "ready" stamp and a small message. Longer
// payloads lie in a second circle of bytes, so that they can never be mistaken for a stamp.
#pragma once

#include "shm/mailbox.h"
#include "shm/remote.h"

enum { PACKET_INLINE_BYTES = 40, PACKET_WORDS = 4 };
enum { CELLS_AHEAD = 4, BYTES_AHEAD = 1024 };

struct packet {
    _Atomic uint16_t stamp; // tells this lap from the last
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

// The kind of packet that ends a track; its words are the next track's two offsets, and the bytes
// that this one counts as.
enum { PACKET_NEXT_TRACK = UINT8_MAX };

// Where the two circles lie in the receiver's segment.
struct track {
    uint64_t cells, payload;
};

// The shared part, in the receiver's segment. Positions count up for ever.
struct ring {
    struct process_id sender;
    uint64_t next_new; // in the stack of new rings
    struct track first_track;
    uint32_t cell_count, payload_size;
    _Atomic bool polled; // else the sender must ring the doorbell

    _Atomic uint64_t cells_read __attribute__((aligned(2 * CACHE_LINE)));
    _Atomic uint64_t payload_read;

    struct shared_copy copy __attribute__((aligned(2 * CACHE_LINE))); // of what goes the other way
};

// What both ends keep to themselves.
struct ring_end {
    struct ring *ring;
    uint64_t position;
    uint32_t cell_count, payload_size;
    struct packet *cells;
    char *payload;
    struct mailbox *peer;
};

struct ring_writer {
    struct ring_end end;
    uint64_t cell_limit; // positions below these are known to be free
    uint64_t payload_limit;
    uint64_t payload_position;
    _Atomic uint64_t *doorbell;
    int process;
    uint64_t first_cell, first_byte; // of the present track
    uint64_t stuck_at;               // where the reader was when it was found to be away
};

struct ring_reader {
    const struct packet *_Atomic next;
    _Atomic uint16_t next_stamp;
    bool was_busy; // since it was last considered for leaving the polled set
    int process;
    struct ring_end end;
    struct track track;
    uint64_t offset; // of the ring
    uint64_t bell;
    struct ring_reader *next_with_bell, *next_of_port;
};

// Makes a ring to the process, and tells it so.
void ring_open(struct ring_writer *writer, int process, int channel);
void ring_accept(struct ring_reader *reader, uint64_t offset, int process);
// Frees a ring whose sender has ended.
void ring_close(struct ring_reader *reader);

// Says that the ring has been full for long. Until the reader moves again, the writer goes on in
// fresh tracks, up to the overflow_limit setting. Sends then complete, and their data stays within
// the receiver's reach even if the sender leaves MPI.
void ring_note_reader_away(struct ring_writer *writer);
void ring_follow_track(struct ring_reader *reader, const struct packet *packet);

bool ring_find_room(struct ring_writer *writer, int64_t payload_bytes);
void ring_ring_doorbell(struct ring_writer *writer);

// Never 0, which is what a fresh track holds.
static inline uint16_t ring_stamp(const struct ring_end *end)
{
    return end->position & end->cell_count ? 2 : 1;
}

static inline struct packet *ring_cell_ahead(const struct ring_end *end, int cells)
{
    return &end->cells[(end->position + cells) & (end->cell_count - 1)];
}

static inline struct packet *ring_cell(const struct ring_end *end)
{
    return ring_cell_ahead(end, 0);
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

// A payload is in one piece, so one that would pass the end of the circle starts it again.
static inline uint64_t ring_payload_start(const struct ring_writer *writer, int64_t bytes)
{
    const uint64_t size = writer->end.payload_size, next = writer->payload_position;
    return (next & (size - 1)) + bytes > size ? (next | (size - 1)) + 1 : next;
}

static inline bool ring_has_room(const struct ring_writer *writer, int64_t bytes)
{
    return writer->end.position < writer->cell_limit &&
           (!bytes || ring_payload_start(writer, bytes) + bytes <= writer->payload_limit);
}

// The next packet, to fill in and publish; NULL if the ring is full.
static always_inline struct packet *ring_claim(struct ring_writer *writer, int64_t payload_bytes)
{
    if (unlikely(!ring_has_room(writer, payload_bytes)) && !ring_find_room(writer, payload_bytes))
        return NULL;
    return ring_cell(&writer->end);
}

// Where the claimed payload goes. Write it before the packet, which the reader is polling.
static inline char *ring_take_payload(struct ring_writer *writer, int64_t bytes)
{
    const uint64_t start = ring_payload_start(writer, bytes);
    writer->payload_position = start + round_up(bytes, CACHE_LINE);
    return ring_payload(&writer->end, start);
}

static always_inline void ring_publish(struct ring_writer *writer, struct packet *packet,
                                       int64_t payload_bytes)
{
    packet->payload_bytes = (uint32_t)payload_bytes;
    if (payload_bytes)
        packet->payload_position = writer->payload_position - round_up(payload_bytes, CACHE_LINE);
    store_release(&packet->stamp, ring_stamp(&writer->end)); // pairs with ring_peek
    writer->end.position++;
    if (unlikely(!load_relaxed(&writer->end.ring->polled)))
        ring_ring_doorbell(writer);
    mailbox_wake(writer->end.peer);
    // Takes the lines of later packets from the reader's cache now, while nobody waits for them.
    prefetch_to_write(ring_cell_ahead(&writer->end, CELLS_AHEAD));
    for (int64_t i = 0; i < min64(payload_bytes, BYTES_AHEAD); i += CACHE_LINE)
        prefetch_to_write(ring_payload(&writer->end, writer->payload_position + i));
}

// A hint, which needs no lock. It may look at a track that has just been freed, which stays mapped.
__attribute__((no_sanitize_thread)) static inline bool
ring_may_have_news(const struct ring_reader *reader)
{
    return load_relaxed(&load_relaxed(&reader->next)->stamp) == load_relaxed(&reader->next_stamp);
}

// The next packet, if it has come.
static inline const struct packet *ring_peek(const struct ring_reader *reader)
{
    const struct packet *packet = load_relaxed(&reader->next);
    return load_acquire(&packet->stamp) == load_relaxed(&reader->next_stamp) ? packet : NULL;
}

static inline void ring_expect_next(struct ring_reader *reader)
{
    store_relaxed(&reader->next, ring_cell(&reader->end));
    store_relaxed(&reader->next_stamp, ring_stamp(&reader->end));
}

// Gives the packet back. Cells are returned an eighth of the ring at a time, so that a writer that
// waits for room does not fight over the line. The releases pair with ring_find_room.
static inline void ring_consume(struct ring_reader *reader, const struct packet *packet)
{
    struct ring *ring = reader->end.ring;
    const uint64_t position = ++reader->end.position;
    ring_expect_next(reader);
    if (packet->payload_bytes)
        store_release(&ring->payload_read,
                      packet->payload_position + round_up(packet->payload_bytes, CACHE_LINE));
    else if (likely(position & (reader->end.cell_count - 1) >> 3))
        return;
    store_release(&ring->cells_read, position);
    mailbox_wake(reader->end.peer);
}
