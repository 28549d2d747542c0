// Packets from one process to another on one channel.
//
// A packet is one cache line, which holds its own "ready" stamp and a small message. Longer
// payloads lie in a second circle of bytes, so that they can never be mistaken for a stamp.
//
// A line of a circle crosses between the cores twice for each use: the writer takes it from the
// reader's cache, and the reader takes it back. So two processes that write to each other also
// share a baton, which stands in for a cell, and two trays, which stand in for payload bytes. Each
// belongs to the side that last received it, which thus writes where it has just read.
#pragma once

#include "mailbox.h"
#include "packet.h"
#include "remote.h"

enum { BATON_PAYLOAD_BYTES = 1024 };
enum { CELLS_AHEAD = 4, CELLS_AT_ONCE = 8, MOST_WATCHED_BYTES = 256, LONG_PAYLOAD = 4096 };

// The kind of packet that ends a track; its words are the next track's two offsets, and the bytes
// that this one counts as.
enum { PACKET_NEXT_TRACK = UINT8_MAX };

// Marks in a payload_position. The rest of it then counts from the start of the first tray.
#define ON_TRAY (UINT64_C(1) << 63)
#define TRAY_CHANGES_HANDS (UINT64_C(1) << 62)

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

    // Of the two rings between two processes, only that of the lower one has these in use.
    _Atomic int ends_paired;
    uint64_t trays;
    struct packet baton __attribute__((aligned(2 * CACHE_LINE)));
    char baton_payload[BATON_PAYLOAD_BYTES]; // processors fetch the next lines unasked
};

// What both ends keep to themselves.
struct ring_end {
    struct ring *ring;
    uint64_t position;
    uint32_t cell_count, payload_size;
    struct packet *cells;
    char *payload;
    struct mailbox *peer;
    char *trays;
    uint32_t tray_size;
};

// What is still free of a tray; nothing if it is not at hand.
struct tray {
    uint32_t next, room;
};

// What fill.c has learnt.
struct filling {
    uint64_t next_trial, streams_until; // payload positions
    float plain_cost;                   // during a trial
};

struct ring_writer {
    struct ring_end end;
    struct packet *baton; // while it is ours
    uint64_t turn_bit;    // tells our turns from the other side's
    uint64_t cell_limit;  // positions below these are known to be free
    uint64_t payload_limit;
    uint64_t payload_position;
    uint64_t taken; // the payload_position of the packet in the making
    struct tray tray, spare_tray;
    struct filling filling;
    _Atomic uint64_t *doorbell;
    uint64_t bell;
    struct job *home; // in whose segment it lies
    int process;
    uint64_t first_cell, first_byte; // of the present track
    uint64_t stuck_at;               // where the reader was when it was found to be away
};

struct ring_reader {
    const struct packet *_Atomic next;
    struct packet *_Atomic baton; // until it is paired, one that nobody writes
    _Atomic uint64_t next_turn;
    struct ring_writer *reply; // the other way, once paired
    _Atomic uint16_t next_stamp;
    _Atomic uint16_t watched_bytes; // of the baton's payload: as many as it last held, if few
    bool was_busy;                  // since it was last considered for leaving the polled set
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
// Introduces the two rings to and from a process. They get a baton and trays if it is of this
// job, and does the same to the very same rings, which takes shared memory.
void ring_pair(struct ring_reader *reader, struct ring_writer *writer);

// Frees a ring whose sender has ended.
void ring_close(struct ring_reader *reader);

// If the job that holds the ring has been retired, releases it. What is written later is lost.
void ring_let_go_if_ended(struct ring_writer *writer);

// Says that the ring has been full for long. Until the reader moves again, the writer goes on in
// fresh tracks, up to the overflow_limit setting. Sends then complete, and their data stays within
// the receiver's reach even if the sender leaves MPI.
void ring_note_reader_away(struct ring_writer *writer);
void ring_follow_track(struct ring_reader *reader, const struct packet *packet);

// Readies the room for the next payload, after one of so many bytes.
void ring_prepare_payload(struct ring_writer *writer, int64_t bytes);
bool ring_find_room(struct ring_writer *writer, int64_t payload_bytes);
void ring_ring_doorbell(struct ring_writer *writer) rarely_called;

static inline uint64_t ring_lap(const struct ring_end *end)
{
    return end->position >> __builtin_ctz(end->cell_count);
}

// Never 0, which is what a fresh track holds.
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
    return position & ON_TRAY ? reader->end.trays + (uint32_t)position
                              : ring_payload(&reader->end, position);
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
           (bytes <= writer->tray.room ||
            ring_payload_start(writer, bytes) + bytes <= writer->payload_limit);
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
    const uint32_t lines = (uint32_t)round_up(bytes, CACHE_LINE), on_tray = writer->tray.next;
    if (bytes && bytes <= writer->tray.room) {
        writer->taken = ON_TRAY | TRAY_CHANGES_HANDS | on_tray;
        writer->tray = (struct tray){on_tray + lines, writer->tray.room - lines};
        return writer->end.trays + on_tray;
    }
    writer->taken = ring_payload_start(writer, bytes);
    writer->payload_position = writer->taken + lines;
    return ring_payload(&writer->end, writer->taken);
}

// Copies to what ring_take_payload has just given, where that is LONG_PAYLOAD bytes or more.
void ring_fill(struct ring_writer *writer, char *to, const char *from, int64_t bytes);

// Says, after ring_take_payload, that so many more bytes of the same message are to come.
static inline void ring_keep_tray(struct ring_writer *writer, int64_t bytes)
{
    if (bytes && bytes <= writer->tray.room)
        writer->taken &= ~TRAY_CHANGES_HANDS;
}

static always_inline void ring_advance(struct ring_writer *writer)
{
    writer->end.position++;
    if (unlikely(!load_relaxed(&writer->end.ring->polled)))
        ring_ring_doorbell(writer);
    mailbox_wake(writer->end.peer);
}

// Takes the lines of later packets from the reader's cache now, while nobody waits for them. On
// some processors a prefetch does not take a line that both caches hold, and each packet would wait
// for its own. Stores in close succession do, and their waits overlap.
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

static always_inline void ring_hand_over(struct ring_writer *writer, struct packet *packet,
                                         int64_t payload_bytes)
{
    packet->payload_bytes = (uint32_t)payload_bytes;
    if (payload_bytes)
        packet->payload_position = writer->taken;
    store_release(&packet->stamp, ring_stamp(&writer->end)); // pairs with ring_peek
    ring_advance(writer);
}

static always_inline void ring_publish(struct ring_writer *writer, struct packet *packet,
                                       int64_t payload_bytes)
{
    ring_hand_over(writer, packet, payload_bytes);
    ring_prepare_cells(writer);
    if (payload_bytes)
        ring_prepare_payload(writer, payload_bytes);
}

// Whether the baton can stand in for the packet that has been claimed. The cell would keep its old
// stamp, so one lap in 256 does without, long before a stamp comes round again.
static inline bool ring_baton_serves(const struct ring_writer *writer, int64_t bytes)
{
    return writer->baton && bytes <= BATON_PAYLOAD_BYTES && (uint8_t)~ring_lap(&writer->end);
}

// Where so many bytes go. Write them before the rest of the baton.
static inline char *ring_baton_data(const struct ring_writer *writer, int64_t bytes)
{
    return likely(bytes <= BATON_INLINE_BYTES) ? writer->baton->inline_data
                                               : (char *)(writer->baton + 1);
}

static always_inline void ring_pass_baton(struct ring_writer *writer, int64_t bytes)
{
    writer->baton->payload_bytes = bytes <= BATON_INLINE_BYTES ? 0 : (uint32_t)bytes;
    // Pairs with ring_peek.
    store_release(&writer->baton->turn, 2 * (writer->end.position + 1) + writer->turn_bit);
    writer->baton = NULL;
    ring_advance(writer);
}

// A hint, which needs no lock. It may look at a track that has just been freed, which stays mapped.
__attribute__((no_sanitize_thread)) static inline bool
ring_may_have_news(const struct ring_reader *reader)
{
    const struct packet *baton = load_relaxed(&reader->baton);
    // A short payload then crosses between the cores beside its envelope, and not after it.
    for (int i = 0; unlikely(i < load_relaxed(&reader->watched_bytes)); i += CACHE_LINE)
        __builtin_prefetch((const char *)(baton + 1) + i);
    return load_relaxed(&baton->turn) == load_relaxed(&reader->next_turn) ||
           load_relaxed(&load_relaxed(&reader->next)->stamp) == load_relaxed(&reader->next_stamp);
}

// The next packet, if it has come.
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

// Gives the packet back. Cells are returned an eighth of the ring at a time, so that a writer that
// waits for room does not fight over the line.
static always_inline void ring_consume(struct ring_reader *reader, const struct packet *packet)
{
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
