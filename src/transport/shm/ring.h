// A ring carries packets to one process on one channel, in shared memory. Private to this folder.
//
// Each packet is a *cell*: one cache line that holds a small message and a stamp that says it is
// ready. Longer payloads go into a second circular buffer, so that their bytes can never be
// mistaken for a stamp.
//
// Each use of a line in those buffers moves it between the cores twice: the writer takes it from
// the reader's cache, and the reader takes it back. To save one of those moves, two processes that
// write to each other also share a *baton*, which takes the place of a cell, and two *pair
// buffers*, which take the place of the payload buffer. Each belongs to the side that received it
// last, so a reply is written to memory that is already in the writer's cache.
#pragma once

#include "fill.h"
#include "mailbox.h"
#include "packet.h"
#include "remote.h"

#include <assert.h>

enum { BATON_PAYLOAD_BYTES = 1024 };
enum { CELLS_AHEAD = 4, CELLS_AT_ONCE = 8, MOST_WATCHED_BYTES = 256 };

// The last packet in buffers that have overflowed or are being enlarged. Its words are the offsets
// of the next two buffers, the bytes that the old ones count towards overflow_limit, and the new
// sizes.
enum { PACKET_NEXT_BUFFERS = UINT8_MAX };

// Flags in a packet's payload_position. With the first, the other bits are an offset from the start
// of the first pair buffer. With the second, the receiver becomes that buffer's owner.
#define IN_PAIR_BUFFER (UINT64_C(1) << 63)
#define PASSES_PAIR_BUFFER (UINT64_C(1) << 62)

// The offsets of a ring's two circular buffers in the receiver's segment.
struct ring_buffers {
    uint64_t cells, payload;
};

// The shared part of a ring, in the receiver's segment. Positions never wrap around.
struct ring {
    struct process_id sender;
    uint64_t next_new; // the next in the mailbox's stack of new rings
    struct ring_buffers first_buffers;
    uint32_t cell_count, payload_size;
    _Atomic bool polled; // if false, the sender must ring the doorbell

    _Atomic uint64_t cells_read __attribute__((aligned(2 * CACHE_LINE)));
    _Atomic uint64_t payload_read;

    struct shared_copy copy __attribute__((aligned(2 * CACHE_LINE))); // for messages to the sender

    // Two processes have two rings. Only the one that the lower process writes uses these fields.
    _Atomic int ends_paired;
    uint64_t pair_buffers;
    struct packet baton __attribute__((aligned(2 * CACHE_LINE)));
    char baton_payload[BATON_PAYLOAD_BYTES]; // follows the baton, so it is prefetched with it
};

// The private state that the writer and the reader each have.
struct ring_end {
    struct ring *ring;
    uint64_t position;
    uint32_t cell_count, payload_size;
    struct packet *cells;
    char *payload;
    struct mailbox *peer;
    char *pair_buffers;
    uint32_t pair_buffer_size;
};

// The free part of a pair buffer. `room` is 0 while the peer owns the buffer.
struct pair_buffer {
    uint32_t next, room;
};

struct ring_writer {
    struct ring_end end;
    struct packet *baton; // NULL unless this side owns it
    uint64_t turn_bit;    // the low bit of `turn` when this side has written the baton
    uint64_t cell_limit;  // positions below these are known to be free
    uint64_t payload_limit;
    uint64_t payload_position;
    uint64_t taken; // the payload_position of the packet being written
    struct pair_buffer pair_buffer, spare_pair_buffer;
    struct filling filling;
    _Atomic uint64_t *doorbell;
    uint64_t bit;
    struct job *home; // the job whose segment holds the ring
    int process;
    uint64_t first_cell, first_byte; // the positions at which the current buffers begin
    int64_t large_bytes;             // of large messages, since the ring last grew
    uint64_t overflow_at;            // the reader's position when overflow was allowed
};

struct ring_reader {
    const struct packet *_Atomic next;
    struct packet *_Atomic baton; // before ring_pair, a dummy that nobody writes
    _Atomic uint64_t next_turn;
    struct ring_writer *reply; // the ring to the same process, after ring_pair
    _Atomic uint16_t next_stamp;
    _Atomic uint16_t watched_bytes; // how much of the baton's payload to prefetch
    bool was_busy;                  // since port.c last tried to drop it from the polled set
    int process;
    struct ring_end end;
    struct ring_buffers buffers;
    uint64_t offset; // of the ring
    uint64_t bit;
    struct ring_reader *next_with_bit, *next_of_port;
};

// Creates a ring to the process, and announces it in that process's mailbox.
void ring_open(struct ring_writer *writer, int process, int channel);
void ring_accept(struct ring_reader *reader, uint64_t offset, int process);
// Links the rings to and from one process. They get a baton and pair buffers once that process has
// done the same, provided that it belongs to this job.
void ring_pair(struct ring_reader *reader, struct ring_writer *writer);

// It is false for the ring of a connection over the network.
bool ring_is_in_own_job(const struct ring_writer *writer);

// Frees a ring whose sender has ended.
void ring_close(struct ring_reader *reader);

// Releases the receiver's job if all its ranks have ended. Packets written later are discarded.
void ring_release_if_ended(struct ring_writer *writer);

// Call it when the ring has long been full. Until the reader moves again, the writer continues in
// newly allocated buffers, up to the setting overflow_limit. Sends then complete, and the receiver
// can get their data even if the sender makes no further MPI call.
void ring_allow_overflow(struct ring_writer *writer);
// Notes a message that is too large for one packet. The ring grows after many, or at once if it is
// `urgent`. It also grows when it is full.
void ring_note_large_message(struct ring_writer *writer, int64_t bytes, bool is_urgent);
void ring_follow_switch(struct ring_reader *reader, const struct packet *packet);

// After a payload of `bytes` has been sent, prefetches the place of the next one.
void ring_prepare_payload(struct ring_writer *writer, int64_t bytes);
bool ring_find_room(struct ring_writer *writer, int64_t payload_bytes);
// The same, but it keeps some of the ring free, and never overflows.
bool ring_has_room_for_bulk(struct ring_writer *writer, int64_t payload_bytes);
void ring_set_doorbell(struct ring_writer *writer) rarely_called;

static inline uint64_t ring_lap(const struct ring_end *end)
{
    return end->position >> __builtin_ctz(end->cell_count);
}

// The stamp that marks a cell as ready in this lap. It is never 0, which new buffers hold.
static inline uint16_t ring_stamp(const struct ring_end *end)
{
    return (uint16_t)(ring_lap(end) | 1 << 15);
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

static inline const char *ring_payload_of(const struct ring_reader *reader,
                                          const struct packet *packet)
{
    const uint64_t position = packet->payload_position;
    if (packet == load_relaxed(&reader->baton))
        return (const char *)(packet + 1);
    return position & IN_PAIR_BUFFER ? reader->end.pair_buffers + (uint32_t)position
                                     : ring_payload(&reader->end, position);
}

// A payload is contiguous, so one that would pass the end of the buffer goes to its start.
static inline uint64_t ring_payload_start(const struct ring_writer *writer, int64_t bytes)
{
    const uint64_t size = writer->end.payload_size, next = writer->payload_position;
    return (next & (size - 1)) + bytes > size ? (next | (size - 1)) + 1 : next;
}

static inline bool ring_has_room(const struct ring_writer *writer, int64_t bytes)
{
    return writer->end.position < writer->cell_limit &&
           (bytes <= writer->pair_buffer.room ||
            ring_payload_start(writer, bytes) + bytes <= writer->payload_limit);
}

// Returns the place for a payload. Write it before the packet, which the reader is polling.
static inline char *ring_take_payload(struct ring_writer *writer, int64_t bytes)
{
    assert(ring_has_room(writer, bytes));
    const uint32_t lines = (uint32_t)round_up(bytes, CACHE_LINE), offset = writer->pair_buffer.next;
    if (bytes && bytes <= writer->pair_buffer.room) {
        writer->taken = IN_PAIR_BUFFER | PASSES_PAIR_BUFFER | offset;
        writer->pair_buffer =
            (struct pair_buffer){offset + lines, writer->pair_buffer.room - lines};
        return writer->end.pair_buffers + offset;
    }
    writer->taken = ring_payload_start(writer, bytes);
    writer->payload_position = writer->taken + lines;
    return ring_payload(&writer->end, writer->taken);
}

// After ring_take_payload: keeps the pair buffer for the message's remaining `bytes`, if it has
// room.
static inline void ring_keep_pair_buffer(struct ring_writer *writer, int64_t bytes)
{
    if (bytes && writer->pair_buffer.room)
        writer->taken &= ~PASSES_PAIR_BUFFER;
}

static always_inline void ring_advance(struct ring_writer *writer)
{
    writer->end.position++;
    if (unlikely(!load_relaxed(&writer->end.ring->polled)))
        ring_set_doorbell(writer);
    mailbox_wake(writer->end.peer);
}

// Takes the next cells out of the reader's cache now, while nobody waits for them. On some
// processors a prefetch does not take over a line that both caches hold, so this also stores to
// several cells in a row, which lets their cache misses overlap.
static always_inline void ring_prepare_cells(struct ring_writer *writer)
{
    const struct ring_end *end = &writer->end;
    prefetch_to_write(ring_cell_ahead(end, CELLS_AHEAD));
    if (likely(end->position % CELLS_AT_ONCE) ||
        end->position + CELLS_AT_ONCE >= writer->cell_limit)
        return;
    for (int ahead = 1; ahead <= CELLS_AT_ONCE; ahead++)
        ring_cell_ahead(end, ahead)->payload_bytes = 0;
}

static always_inline void ring_mark_ready(struct ring_writer *writer, struct packet *packet,
                                          int64_t payload_bytes)
{
    assert(packet == ring_cell(&writer->end) && writer->end.position <= writer->cell_limit);
    packet->payload_bytes = (uint32_t)payload_bytes;
    if (payload_bytes)
        packet->payload_position = writer->taken;
    store_release(&packet->stamp, ring_stamp(&writer->end)); // pairs with ring_peek
    ring_advance(writer);
}

static always_inline void ring_publish(struct ring_writer *writer, struct packet *packet,
                                       int64_t payload_bytes)
{
    ring_mark_ready(writer, packet, payload_bytes);
    ring_prepare_cells(writer);
    if (payload_bytes)
        ring_prepare_payload(writer, payload_bytes);
}

// Whether the baton can carry the next packet. The cell that it replaces keeps its old stamp, which
// would look ready again once the stamps wrap around. So one lap in 256 does not use the baton.
static inline bool ring_can_use_baton(const struct ring_writer *writer, int64_t bytes)
{
    return writer->baton && bytes <= BATON_PAYLOAD_BYTES && (uint8_t)~ring_lap(&writer->end);
}

// Returns the place for the data. Write it before the baton's other fields.
static inline char *ring_baton_data(const struct ring_writer *writer, int64_t bytes)
{
    return likely(bytes <= BATON_INLINE_BYTES) ? writer->baton->inline_data
                                               : (char *)(writer->baton + 1);
}

static always_inline void ring_pass_baton(struct ring_writer *writer, int64_t bytes)
{
    assert(ring_can_use_baton(writer, bytes));
    writer->baton->payload_bytes = bytes <= BATON_INLINE_BYTES ? 0 : (uint32_t)bytes;
    // Pairs with ring_peek.
    store_release(&writer->baton->turn, 2 * (writer->end.position + 1) + writer->turn_bit);
    writer->baton = NULL;
    ring_advance(writer);
}

// A hint, which needs no lock. It may read buffers that have just been freed; they stay mapped.
__attribute__((no_sanitize_thread)) static inline bool
ring_may_have_packet(const struct ring_reader *reader)
{
    const struct packet *baton = load_relaxed(&reader->baton);
    // With this prefetch, a short payload arrives together with the baton, and not after it.
    for (int i = 0; unlikely(i < load_relaxed(&reader->watched_bytes)); i += CACHE_LINE)
        __builtin_prefetch((const char *)(baton + 1) + i);
    return load_relaxed(&baton->turn) == load_relaxed(&reader->next_turn) ||
           load_relaxed(&load_relaxed(&reader->next)->stamp) == load_relaxed(&reader->next_stamp);
}

// Returns the next packet, or NULL if it has not arrived.
static inline const struct packet *ring_peek(const struct ring_reader *reader)
{
    const struct packet *packet = load_relaxed(&reader->next);
    if (load_acquire(&packet->stamp) == load_relaxed(&reader->next_stamp))
        return packet;
    packet = load_relaxed(&reader->baton);
    return load_acquire(&packet->turn) == load_relaxed(&reader->next_turn) ? packet : NULL;
}

// Tells the writer how far we have read.
void ring_return_room(struct ring_reader *reader, const struct packet *packet);

// Frees the packet's place. The writer is told only after each eighth of the ring, so that one that
// waits for room does not keep taking the counter's cache line away.
static always_inline void ring_consume(struct ring_reader *reader, const struct packet *packet)
{
    assert(packet == ring_peek(reader));
    const uint64_t position = ++reader->end.position;
    add_relaxed(&reader->next_turn, 2);
    if (packet == load_relaxed(&reader->baton)) {
        reader->reply->baton = load_relaxed(&reader->baton);
        store_relaxed(&reader->watched_bytes,
                      packet->payload_bytes <= MOST_WATCHED_BYTES ? packet->payload_bytes : 0);
    }
    if (likely(!packet->payload_bytes) && likely(position & (reader->end.cell_count - 1) >> 3))
        add_relaxed(&reader->next, 1);
    else
        ring_return_room(reader, packet);
}
