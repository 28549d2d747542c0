// The only file of the model check that knows the transport's names. It has three parts: mocks of
// what ring.c, port.c and mailbox.c call; sending and delivering; and waiting. The last two follow
// src/core step by step, without its matching and requests, and must be kept in step with it.
#include "adapter.h"

#include "base/fatal.h"
#include "mpit/counters.h"
#include "os/os.h"
#include "transport/shm/job.h"
#include "transport/shm/port.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

// What a process keeps about another.
struct peer {
    struct ring_writer *writer; // made on first use
    int sent, awaited;
    _Atomic int received; // stands for the completion flag of a request
};

struct process {
    struct mailbox mailbox;
    struct port port;
    struct peer peers[PROCESSES];
    _Atomic bool is_locked;
    _Atomic uint32_t futex_wakes; // stands for the kernel's queue of sleepers
};

const int polled_rings = POLLED_RINGS;
unsigned paths_taken;

static struct job_options options;
static struct process *processes, *self;

// Mocks. All processes are of one job, and an offset in its segment is simply an address.

struct job own_job;
struct mailbox *own_mailbox;
int own_process;
struct gauge gauge_ring_memory;

void gauge_change(struct gauge *gauge, int64_t amount)
{
}

void fatal(int status, const char *format, ...)
{
    assert(!"the transport calls fatal");
    abort();
}

void *allocate_lines_or_die(size_t bytes)
{
    void *memory = model_allocate(bytes);
    model_write(memory, bytes); // the real function clears the memory
    return memory;
}

struct shm_block job_allocate(struct job *job, size_t bytes)
{
    return (struct shm_block){.offset = (uintptr_t)model_allocate(bytes)};
}

void *job_address(struct job *job, uint64_t offset)
{
    return (void *)(uintptr_t)offset;
}

void shm_place_near(struct shm_block block, size_t bytes, int process)
{
}

void shm_free(struct shm_block block, size_t bytes)
{
    model_free(job_address(&own_job, block.offset), bytes);
}

void job_hold(struct job *job)
{
}

struct job *job_of_process(int process)
{
    return &own_job;
}

int process_count(void)
{
    return own_job.size;
}

bool process_is_local(int process)
{
    return true;
}

// Ranks that are 64 apart share a bit of the doorbell.
static int rank_stride(void)
{
    return options.share_a_bit ? 64 : 1;
}

struct process_id process_id_of(int process)
{
    return (struct process_id){.rank = process * rank_stride()};
}

int process_from_id(struct process_id id)
{
    return (int)id.rank / rank_stride();
}

struct mailbox *mailbox_of(int process)
{
    return &processes[process].mailbox;
}

// The updates of futex_wakes order the two calls, as the lock of the kernel's queue does.
void futex_wait(_Atomic uint32_t *word, uint32_t value, int64_t nanoseconds)
{
    const uint32_t wakes = atomic_fetch_add(&self->futex_wakes, 0);
    if (load_relaxed(word) == value)
        model_sleep(&self->futex_wakes, wakes);
}

void futex_wake(_Atomic uint32_t *word, int sleepers)
{
    paths_taken |= WOKE_SLEEPER;
    if (options.omission != OMIT_WAKE_CALL)
        atomic_fetch_add(&container_of(word, struct process, mailbox.sleep)->futex_wakes, 1);
}

void become(int process)
{
    own_process = process;
    self = &processes[process];
    own_mailbox = &self->mailbox;
}

void start_job(struct job_options new_options)
{
    options = new_options;
    own_job.size = PROCESSES;
    store_relaxed(&settings.ring_cells, options.cells);
    store_relaxed(&settings.ring_bytes, PAYLOAD_RING_BYTES);
    store_relaxed(&settings.overflow_limit, INT32_MAX);
    processes = model_allocate(PROCESSES * sizeof *processes);
    for (int process = 0; process < PROCESSES; process++) {
        become(process);
        port_init(&self->port, 0);
    }
}

static bool try_lock(void)
{
    bool expected = false;
    return !options.has_threads ||
           atomic_compare_exchange_strong_explicit(&self->is_locked, &expected, true,
                                                   memory_order_acquire, memory_order_relaxed);
}

static void lock(void)
{
    while (options.has_threads) {
        model_begin_spin();
        if (try_lock())
            return;
        model_spin_failed();
    }
}

static void unlock(void)
{
    if (options.has_threads)
        store_release(&self->is_locked, false); // pairs with try_lock
}

// Sending, as in src/core/send.c and offer.c, and delivering, as in src/core/deliver.c.

// What a thread waits for: that it has sent a packet, or that enough packets have come.
struct goal {
    int process;
    bool is_send;
    int bytes, bytes_to_follow;
    bool is_part;
    int total;
};

static char fill_byte(int sender, int sequence)
{
    return (char)(1 + sender + PROCESSES * sequence);
}

static bool try_send(const struct goal *goal)
{
    struct peer *peer = &self->peers[goal->process];
    struct ring_writer *writer = peer->writer;
    const int bytes = goal->bytes, payload_bytes = bytes <= PACKET_INLINE_BYTES ? 0 : bytes;
    bool has_room = ring_has_room(writer, payload_bytes) || ring_find_room(writer, payload_bytes);
    if (!has_room && options.may_overflow) { // src/core does this only when it is about to sleep
        ring_allow_overflow(writer);
        has_room = ring_find_room(writer, payload_bytes);
    }
    struct packet *packet = ring_cell(&writer->end);
    if (!has_room) {
        paths_taken |= FILLED_RING;
        return false;
    }
    const bool by_baton = !goal->is_part && ring_can_use_baton(writer, bytes);
    if (by_baton)
        packet = writer->baton;
    char *data = by_baton        ? ring_baton_data(writer, bytes)
                 : payload_bytes ? ring_take_payload(writer, payload_bytes)
                                 : packet->inline_data;
    if (goal->is_part)
        ring_keep_pair_buffer(writer, goal->bytes_to_follow);
    model_write(data, bytes);
    memset(data, fill_byte(own_process, peer->sent), bytes);
    packet->kind = 0;
    packet->inline_bytes = (uint8_t)bytes;
    packet->context = bytes;
    packet->source = own_process;
    packet->tag = peer->sent++;
    if (by_baton) {
        paths_taken |= USED_BATON;
        ring_pass_baton(writer, bytes);
    } else {
        paths_taken |= payload_bytes && (writer->taken & IN_PAIR_BUFFER) ? USED_TRAY : 0;
        ring_publish(writer, packet, payload_bytes);
    }
    return true;
}

static void check_packet(const struct ring_reader *reader, const struct packet *packet,
                         int sequence)
{
    const size_t bytes = packet->payload_bytes ? packet->payload_bytes : packet->inline_bytes;
    assert(packet->source == reader->process);
    assert(packet->tag == sequence);
    assert(packet->context == bytes);
    const char *data =
        packet->payload_bytes ? ring_payload_of(reader, packet) : packet->inline_data;
    model_read(data, bytes);
    assert(data[0] == fill_byte(reader->process, sequence) && !memcmp(data, data + 1, bytes - 1));
}

// Stops after the packet that completes the calling thread's receive.
static void read_ring(struct ring_reader *reader, const struct packet *packet,
                      const struct goal *goal)
{
    struct peer *peer = &self->peers[reader->process];
    reader->was_busy = true;
    if (!reader->reply && peer->writer)
        ring_pair(reader, peer->writer);
    for (; packet; packet = ring_peek(reader)) {
        if (packet->kind == PACKET_NEXT_BUFFERS) {
            paths_taken |= OVERFLOWED;
            ring_follow_switch(reader, packet);
            continue;
        }
        const int sequence = load_relaxed(&peer->received);
        check_packet(reader, packet, sequence);
        store_release(&peer->received, sequence + 1); // pairs with is_reached
        ring_consume(reader, packet);
        if (reader->process == goal->process && sequence + 1 == goal->total)
            return;
    }
}

static bool deliver_packets(const struct goal *goal)
{
    struct port *port = &self->port;
    bool moved = false;
    if (port_was_rung(port)) {
        const struct ring_reader *first = load_relaxed(&port->polled[0]);
        for (struct ring_reader *reader; (reader = port_next_rung(port)); moved = true) {
            if (first && first != load_relaxed(&port->polled[0]))
                paths_taken |= STOPPED_POLLING;
            read_ring(reader, ring_peek(reader), goal);
        }
    }
    for (int i = 0; i < load_relaxed(&port->polled_count); i++) {
        struct ring_reader *reader = load_relaxed(&port->polled[i]);
        const struct packet *packet = ring_peek(reader);
        if (packet) {
            read_ring(reader, packet, goal);
            moved = true;
        }
    }
    return moved;
}

// Waiting, as in src/core/poll.c and wait.c.

static bool is_reached(const struct goal *goal)
{
    return goal->is_send ? try_send(goal)
                         : load_acquire(&self->peers[goal->process].received) >= goal->total;
}

static bool poll_channel(const struct goal *goal)
{
    if (!port_may_have_packets(&self->port) || !try_lock())
        return false;
    const bool moved = deliver_packets(goal);
    unlock();
    return moved;
}

// Each call of port_sweep looks at the next ring, so this goes once round them all.
static bool poll_with_sweeps(const struct goal *goal)
{
    for (int i = 1; options.omission != OMIT_SWEEP && i < PROCESSES; i++)
        port_sweep(&self->port, false);
    return poll_channel(goal);
}

static bool poll_thoroughly(const struct goal *goal)
{
    lock();
    if (options.omission != OMIT_SWEEP)
        port_sweep(&self->port, true);
    const bool moved = deliver_packets(goal);
    unlock();
    return moved;
}

// Returns true if the goal is reached, and false if there may be something to do.
static bool sleep_until_woken(const struct goal *goal)
{
    for (;;) {
        const uint32_t ticket = mailbox_announce_sleep();
        if (options.waiting == SLEEP_UNTIL_WOKEN && options.omission != OMIT_LINGERING)
            atomic_thread_fence(memory_order_seq_cst);
        if (options.omission != OMIT_LAST_POLL && poll_thoroughly(goal))
            return false;
        if (is_reached(goal))
            return true;
        if (mailbox_sleep(ticket, 1))
            return false;
    }
}

static void wait_until(const struct goal *goal)
{
    for (model_begin_spin(); !is_reached(goal); model_begin_spin()) {
        if (options.waiting == SPIN_AND_SWEEP ? poll_with_sweeps(goal) : poll_channel(goal))
            continue;
        if (options.waiting < SLEEP)
            model_spin_failed();
        else if (sleep_until_woken(goal))
            return;
    }
}

// It takes no lock, so a process that sends must have only one thread.
static void send_packet(struct goal goal)
{
    struct peer *peer = &self->peers[goal.process];
    if (!peer->writer) {
        peer->writer = allocate_lines_or_die(sizeof *peer->writer);
        ring_open(peer->writer, goal.process, 0);
    }
    wait_until(&goal);
}

void send_to(int process, int bytes)
{
    send_packet((struct goal){process, .is_send = true, .bytes = bytes});
}

void send_in_parts(int process, int parts, int bytes_each)
{
    while (parts--)
        send_packet((struct goal){process, .is_send = true, .bytes = bytes_each,
                                  .bytes_to_follow = parts * bytes_each, .is_part = true});
}

void await_total(int process, int packets)
{
    wait_until(&(struct goal){process, .total = packets});
}

void receive_from(int process, int packets)
{
    await_total(process, self->peers[process].awaited += packets);
}

// The checker calls these in the middle of an access, so their own accesses must not reach it.
#define uninstrumented __attribute__((no_sanitize("thread")))

static uninstrumented const char *name_in_ring(const struct ring_end *end, const void *word)
{
    const struct ring *ring = end->ring;
    if (!ring)
        return NULL;
    if ((uintptr_t)word - (uintptr_t)end->cells < end->cell_count * sizeof *end->cells)
        return "stamp";
    return word == &ring->baton.turn     ? "turn"
           : word == &ring->cells_read   ? "cells_read"
           : word == &ring->payload_read ? "payload_read"
           : word == &ring->polled       ? "polled"
           : word == &ring->ends_paired  ? "ends_paired"
                                         : NULL;
}

static uninstrumented const char *name_in_process(const struct process *process, const void *word)
{
    if ((uintptr_t)word - (uintptr_t)process->port.polled < sizeof process->port.polled)
        return "polled_ring";
    return word == &process->mailbox.sleep                ? "sleep"
           : word == &process->mailbox.ports[0].doorbell  ? "doorbell"
           : word == &process->mailbox.ports[0].new_rings ? "new_rings"
           : word == &process->port.polled_count          ? "polled_count"
           : word == &process->is_locked                  ? "lock"
           : word == &process->futex_wakes                ? "futex"
                                                          : NULL;
}

uninstrumented const char *name_of_word(const void *word)
{
    const char *name = NULL;
    for (int i = 0; !name && i < PROCESSES; i++) {
        name = name_in_process(&processes[i], word);
        for (int j = 0; !name && j < PROCESSES; j++)
            if (processes[i].peers[j].writer)
                name = name_in_ring(&processes[i].peers[j].writer->end, word);
    }
    return name;
}
