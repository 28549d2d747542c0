// Making rings, and the rare steps of writing to them.
#include "shm/ring.h"

#include "base/fatal.h"
#include "shm/job.h"
#include "tool/settings.h"

// A process that hears from every rank of its job spends about this much on cells and on payloads.
enum { CELLS_BUDGET = 1 << 14, PAYLOAD_BUDGET = 8 << 20 };
enum { FEWEST_CELLS = 2, FEWEST_BYTES = 1024 };

static int log_of_size(int64_t chosen, int64_t budget, int64_t least, int64_t most, int64_t floor)
{
    const int64_t share = min64(max64(budget / own_job.size, least), most);
    return log2_ceiling(max64(chosen ? chosen : share, floor));
}

static void *map_or_die(struct shm_block block, size_t bytes, int process)
{
    void *memory = block.offset ? shm_map(block, bytes) : NULL;
    if (!memory)
        fatal(1,
              "no shared memory for a ring to process %d; raise the limits (ulimit -f, -v) or "
              "lower LUCID_RING_BYTES",
              process);
    return memory;
}

static size_t ring_bytes(int log_cells)
{
    return sizeof(struct ring) + (sizeof(struct packet) << log_cells);
}

static void set_up_end(struct ring_end *end, struct ring *ring, uint64_t job, int process)
{
    end->ring = ring;
    end->log_cells = ring->log_cells;
    end->cell_mask = (1U << ring->log_cells) - 1;
    end->payload_size = ring->payload_size;
    end->payload =
        map_or_die((struct shm_block){job, ring->payload_offset}, ring->payload_size, process);
    end->peer = mailbox_of(process);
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

void ring_open(struct ring_writer *writer, int process, int channel)
{
    struct job *job = job_of_process(process);
    const int log_cells = log_of_size(setting(ring_cells), CELLS_BUDGET, 64, 512, FEWEST_CELLS);
    const int log_bytes =
        log_of_size(setting(ring_bytes), PAYLOAD_BUDGET, 32 << 10, 256 << 10, FEWEST_BYTES);
    const struct shm_block block = job_allocate(job, ring_bytes(log_cells));
    struct ring *ring = map_or_die(block, ring_bytes(log_cells), process);
    ring->sender = process_id_of(own_process);
    ring->log_cells = (uint8_t)log_cells;
    ring->payload_size = 1U << log_bytes;
    ring->payload_offset = job_allocate(job, ring->payload_size).offset;
    set_up_end(&writer->end, ring, job->id, process);
    writer->doorbell = &writer->end.peer->ports[channel].doorbell;
    announce(ring, block.offset, writer->end.peer, channel);
}

static uint64_t bell_of(int64_t rank)
{
    return UINT64_C(1) << rank % 64;
}

void ring_close(struct ring_reader *reader)
{
    const struct ring *ring = reader->end.ring;
    shm_free((struct shm_block){own_job.id, ring->payload_offset}, ring->payload_size);
    shm_free((struct shm_block){own_job.id, reader->offset}, ring_bytes(ring->log_cells));
}

void ring_accept(struct ring_reader *reader, uint64_t offset, int process)
{
    struct ring *ring = job_address(&own_job, offset);
    reader->offset = offset;
    set_up_end(&reader->end, ring, own_job.id, process);
    reader->process = process;
    reader->bell = bell_of(ring->sender.rank);
}

bool ring_find_room(struct ring_writer *writer, uint64_t payload_end)
{
    const struct ring_end *end = &writer->end;
    // The acquires pair with ring_consume: the reader is done with what we will overwrite.
    writer->cell_limit = load_acquire(&end->ring->cells_read) + end->cell_mask + 1;
    writer->payload_limit = load_acquire(&end->ring->payload_read) + end->payload_size;
    return load_relaxed(&end->position) < writer->cell_limit &&
           payload_end <= writer->payload_limit;
}

void ring_ring_doorbell(struct ring_writer *writer)
{
    atomic_fetch_or(writer->doorbell, bell_of(own_process)); // pairs with port_next_rung
}
