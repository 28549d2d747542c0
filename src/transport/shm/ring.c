// Creates, enlarges and frees rings, and handles a ring that is full.
#include "ring.h"

#include "base/fatal.h"
#include "job.h"
#include "mpit/events.h"

// The total size of a process's incoming rings at first, if every rank of its job sends to it. Busy
// rings may then grow by as much again.
enum { CELLS_BUDGET = 1 << 14, PAYLOAD_BUDGET = 8 << 20 };
enum { MOST_CELLS = 512, MOST_BYTES = 256 << 10, LAPS_BEFORE_GROWING = 8 };
enum { FEWEST_CELLS = 2, FEWEST_BYTES = 1024, PAGE = 4096, BYTES_AHEAD = 1024 };

static uint32_t choose_size(int64_t chosen, int64_t budget, int64_t least, int64_t most,
                            int64_t floor)
{
    const int64_t share = min64(max64(budget / own_job.size, least), most);
    return 1U << log2_ceiling(max64(chosen ? chosen : share, floor));
}

static void *map_or_die(struct job *job, uint64_t offset)
{
    void *memory = offset ? job_address(job, offset) : NULL;
    if (!memory)
        fatal(1, "no shared memory for a ring; raise the limits (ulimit -f, -v) or lower "
                 "LUCID_RING_BYTES");
    return memory;
}

static size_t cell_bytes(const struct ring_end *end)
{
    return end->cell_count * sizeof(struct packet);
}

static int64_t buffer_bytes(const struct ring_end *end)
{
    return (int64_t)cell_bytes(end) + end->payload_size;
}

// Both ends do this, since the reader's node is not known before it has started.
static void place_buffers(const struct job *job, const struct ring_end *end,
                          struct ring_buffers buffers, int reader)
{
    shm_place_near((struct shm_block){job->id, buffers.cells}, cell_bytes(end), reader);
    shm_place_near((struct shm_block){job->id, buffers.payload}, end->payload_size, reader);
}

static struct ring_buffers allocate_buffers(const struct ring_writer *writer,
                                            const struct ring_end *end)
{
    const struct ring_buffers buffers = {job_allocate(writer->home, cell_bytes(end)).offset,
                                         job_allocate(writer->home, end->payload_size).offset};
    place_buffers(writer->home, end, buffers, writer->process);
    return buffers;
}

static void map_buffers(struct ring_end *end, struct job *job, struct ring_buffers buffers)
{
    end->cells = map_or_die(job, buffers.cells);
    end->payload = map_or_die(job, buffers.payload);
}

static void free_buffers(const struct ring_end *end, struct ring_buffers buffers)
{
    shm_free((struct shm_block){own_job.id, buffers.cells}, cell_bytes(end));
    shm_free((struct shm_block){own_job.id, buffers.payload}, end->payload_size);
}

static struct ring_end end_of(struct ring *ring, struct mailbox *peer)
{
    return (struct ring_end){.ring = ring,
                             .cell_count = ring->cell_count,
                             .payload_size = ring->payload_size,
                             .peer = peer};
}

static void announce(struct ring *ring, uint64_t offset, struct mailbox *peer, int channel)
{
    _Atomic uint64_t *stack = &peer->ports[channel].new_rings;
    ring->next_new = atomic_load(stack);
    // Publishes the ring to the exchange in collect_new_rings.
    while (!atomic_compare_exchange_weak(stack, &ring->next_new, offset))
        continue;
    atomic_fetch_or(&peer->channels, UINT64_C(1) << channel);
}

static uint64_t doorbell_bit_of(int64_t rank)
{
    return UINT64_C(1) << rank % 64;
}

static void ring_expect_next(struct ring_reader *reader)
{
    store_relaxed(&reader->next, ring_cell(&reader->end));
    store_relaxed(&reader->next_stamp, ring_stamp(&reader->end));
}

void ring_open(struct ring_writer *writer, int process, int channel)
{
    struct job *home = job_of_process(process);
    struct mailbox *receiver = mailbox_of(process);
    job_hold(home);
    const uint64_t offset = job_allocate(home, sizeof(struct ring)).offset;
    struct ring *ring = map_or_die(home, offset);
    ring->sender = process_id_of(own_process);
    ring->cell_count = choose_size(setting(ring_cells), CELLS_BUDGET, 64, MOST_CELLS, FEWEST_CELLS);
    ring->payload_size =
        choose_size(setting(ring_bytes), PAYLOAD_BUDGET, 32 << 10, MOST_BYTES, FEWEST_BYTES);
    *writer = (struct ring_writer){.end = end_of(ring, receiver),
                                   .doorbell = &receiver->ports[channel].doorbell,
                                   .bit = doorbell_bit_of(ring->sender.rank),
                                   .home = home,
                                   .process = process,
                                   .overflow_at = UINT64_MAX};
    ring->first_buffers = allocate_buffers(writer, &writer->end);
    map_buffers(&writer->end, home, ring->first_buffers);
    if (process > own_process && home == &own_job)
        ring->pair_buffers = job_allocate(&own_job, ring->payload_size).offset;
    announce(ring, offset, receiver, channel);
    counter_add(rings_opened, 1);
    event_raise(ring_opened, NULL, process, channel, ring->cell_count, ring->payload_size);
}

void ring_set_doorbell(struct ring_writer *writer)
{
    atomic_fetch_or(writer->doorbell, writer->bit); // pairs with port_next_rung
}

void ring_accept(struct ring_reader *reader, uint64_t offset, int process)
{
    static struct packet no_baton;
    struct ring *ring = map_or_die(&own_job, offset);
    reader->process = process;
    reader->end = end_of(ring, mailbox_of(process));
    reader->offset = offset;
    reader->bit = doorbell_bit_of(ring->sender.rank);
    reader->buffers = ring->first_buffers;
    place_buffers(&own_job, &reader->end, reader->buffers, own_process);
    map_buffers(&reader->end, &own_job, reader->buffers);
    ring_expect_next(reader);
    store_relaxed(&reader->baton, &no_baton);
    store_relaxed(&reader->next_turn, 2 + (process < own_process));
    gauge_add(ring_memory, buffer_bytes(&reader->end));
}

static void receive_pair_buffer(struct ring_writer *writer, uint32_t place)
{
    const uint32_t size = writer->end.pair_buffer_size;
    writer->spare_pair_buffer = writer->pair_buffer;
    writer->pair_buffer = (struct pair_buffer){place < size ? 0 : size, size};
}

// The side that pairs second owns the baton and the pair buffers at first, since it knows that the
// other side is ready to receive them.
void ring_pair(struct ring_reader *reader, struct ring_writer *writer)
{
    reader->reply = writer;
    if (reader->process >= own_job.size)
        return;
    writer->turn_bit = own_process < reader->process;
    struct ring *lower = writer->turn_bit ? writer->end.ring : reader->end.ring;
    store_relaxed(&reader->baton, &lower->baton);
    if (lower->pair_buffers) {
        reader->end.pair_buffers = writer->end.pair_buffers =
            map_or_die(&own_job, lower->pair_buffers);
        writer->end.pair_buffer_size = lower->payload_size / 2;
        gauge_add(ring_memory, writer->end.pair_buffer_size);
    }
    if (atomic_fetch_add(&lower->ends_paired, 1) == 0)
        return;
    writer->baton = &lower->baton;
    receive_pair_buffer(writer, 0);
    receive_pair_buffer(writer, writer->end.pair_buffer_size);
}

void ring_prepare_payload(struct ring_writer *writer, int64_t bytes)
{
    if (writer->taken & PASSES_PAIR_BUFFER) {
        writer->pair_buffer = writer->spare_pair_buffer;
        writer->spare_pair_buffer.room = 0;
    }
    for (int64_t i = 0; !(writer->taken & IN_PAIR_BUFFER) && i < min64(bytes, BYTES_AHEAD);
         i += CACHE_LINE)
        prefetch_to_write(ring_payload(&writer->end, writer->payload_position + i));
}

// The releases pair with look_for_room.
void ring_return_room(struct ring_reader *reader, const struct packet *packet)
{
    struct ring *ring = reader->end.ring;
    const bool has_place = packet->payload_bytes && packet != load_relaxed(&reader->baton);
    const uint64_t position = has_place ? packet->payload_position : 0;
    ring_expect_next(reader);
    if (position & PASSES_PAIR_BUFFER)
        receive_pair_buffer(reader->reply, (uint32_t)position);
    if (has_place && !(position & IN_PAIR_BUFFER))
        store_release(&ring->payload_read, position + round_up(packet->payload_bytes, CACHE_LINE));
    store_release(&ring->cells_read, reader->end.position);
    mailbox_wake(reader->end.peer);
}

bool ring_is_in_own_job(const struct ring_writer *writer)
{
    return writer->home == &own_job;
}

void ring_close(struct ring_reader *reader)
{
    gauge_add(ring_memory, -buffer_bytes(&reader->end));
    free_buffers(&reader->end, reader->buffers);
    shm_free((struct shm_block){own_job.id, reader->offset}, sizeof(struct ring));
}

// Only an erroneous program sends to a process that has ended, so all such rings share one dummy.
void ring_release_if_ended(struct ring_writer *writer)
{
    static struct ring dummy;
    static struct packet cells[64];
    static char payload[64 << 10];
    struct ring_end *end = &writer->end;
    // The acquire pairs with retire_ended_jobs.
    if (end->ring == &dummy || !load_acquire(&writer->home->retired))
        return;
    *end = (struct ring_end){.ring = &dummy,
                             .position = end->position,
                             .cell_count = length_of(cells),
                             .payload_size = sizeof payload,
                             .cells = cells,
                             .payload = payload,
                             .peer = end->peer};
    job_release(writer->home);
}

void ring_allow_overflow(struct ring_writer *writer)
{
    writer->overflow_at = load_relaxed(&writer->end.ring->cells_read);
}

static int64_t overflow_bytes(const struct ring_writer *writer)
{
    const int64_t payload = (int64_t)(writer->payload_position - writer->first_byte);
    return (int64_t)cell_bytes(&writer->end) +
           round_up(min64(payload, writer->end.payload_size), PAGE);
}

// One cell is always kept free for the packet that announces the new buffers.
static void switch_buffers(struct ring_writer *writer, struct ring_end next, int64_t overflow)
{
    const struct ring_buffers buffers = allocate_buffers(writer, &next);
    struct packet *packet = ring_cell(&writer->end);
    packet->kind = PACKET_NEXT_BUFFERS;
    packet->words[0] = buffers.cells;
    packet->words[1] = buffers.payload;
    packet->words[2] = overflow;
    packet->words[3] = (uint64_t)next.cell_count << 32 | next.payload_size;
    ring_mark_ready(writer, packet, 0); // not ring_publish: the reader may now free the cells
    map_buffers(&next, writer->home, buffers);
    next.position = writer->end.position;
    writer->end = next;
    writer->first_cell = next.position;
    writer->first_byte = writer->payload_position;
}

static bool overflow(struct ring_writer *writer)
{
    const int64_t bytes = overflow_bytes(writer);
    if (load_relaxed(&writer->end.peer->overflow) + bytes > setting(overflow_limit))
        return false;
    atomic_fetch_add(&writer->end.peer->overflow, bytes);
    switch_buffers(writer, writer->end, bytes);
    counter_add(ring_overflows, 1);
    event_raise(ring_overflowed, NULL, writer->process, bytes);
    return true;
}

// Doubles whichever sizes the user has not chosen.
static bool grow(struct ring_writer *writer)
{
    struct ring_end next = writer->end;
    next.cell_count <<= !setting(ring_cells) && next.cell_count < MOST_CELLS;
    next.payload_size <<= !setting(ring_bytes) && next.payload_size < MOST_BYTES;
    const int64_t added = buffer_bytes(&next) - buffer_bytes(&writer->end);
    if (!added || !ring_is_in_own_job(writer) ||
        load_relaxed(&next.peer->ring_growth) + added > PAYLOAD_BUDGET)
        return false;
    atomic_fetch_add(&next.peer->ring_growth, added);
    switch_buffers(writer, next, 0);
    writer->large_bytes = 0;
    return true;
}

void ring_follow_switch(struct ring_reader *reader, const struct packet *packet)
{
    struct ring_end *end = &reader->end;
    const struct ring_buffers buffers = {packet->words[0], packet->words[1]};
    const uint64_t sizes = packet->words[3];
    atomic_fetch_sub(&own_mailbox->overflow, (int64_t)packet->words[2]);
    ring_consume(reader, packet);
    const struct ring_end old = *end;
    end->cell_count = (uint32_t)(sizes >> 32);
    end->payload_size = (uint32_t)sizes;
    map_buffers(end, &own_job, buffers);
    ring_expect_next(reader);
    free_buffers(&old, reader->buffers);
    reader->buffers = buffers;
    gauge_add(ring_memory, buffer_bytes(end) - buffer_bytes(&old));
}

static bool look_for_room(struct ring_writer *writer, int64_t payload_bytes)
{
    const struct ring_end *end = &writer->end;
    // The acquires pair with ring_return_room: the reader is done with what we will overwrite.
    const int64_t cells_read = (int64_t)load_acquire(&end->ring->cells_read);
    const int64_t payload_read = (int64_t)load_acquire(&end->ring->payload_read);
    writer->cell_limit = max64(cells_read, (int64_t)writer->first_cell) + end->cell_count - 1;
    writer->payload_limit = max64(payload_read, (int64_t)writer->first_byte) + end->payload_size;
    return ring_has_room(writer, payload_bytes);
}

bool ring_find_room(struct ring_writer *writer, int64_t payload_bytes)
{
    if (look_for_room(writer, payload_bytes))
        return true;
    const bool may_overflow = writer->overflow_at == load_relaxed(&writer->end.ring->cells_read);
    return (grow(writer) || (may_overflow && overflow(writer))) &&
           look_for_room(writer, payload_bytes);
}

void ring_note_large_message(struct ring_writer *writer, int64_t bytes, bool is_urgent)
{
    if (writer->end.payload_size >= MOST_BYTES)
        return;
    writer->large_bytes += bytes;
    if (is_urgent || writer->large_bytes >= LAPS_BEFORE_GROWING * (int64_t)writer->end.payload_size)
        while (bytes > ring_largest_payload(writer) && grow(writer))
            look_for_room(writer, 0);
}

bool ring_has_room_for_bulk(struct ring_writer *writer, int64_t payload_bytes)
{
    const bool fits_pair_buffer = payload_bytes <= writer->pair_buffer.room;
    const int64_t bytes = payload_bytes + (fits_pair_buffer ? 0 : writer->end.payload_size / 8);
    return ring_has_room(writer, bytes) || look_for_room(writer, bytes);
}
