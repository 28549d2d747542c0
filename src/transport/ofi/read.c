// Reads of remote memory, for large messages. The reader registers its buffer and requests the data
// piece by piece, and the owner writes each piece straight there. So only memory that is being
// received into is ever open to the network, and no key is part of the core's state.
#include "base/fatal.h"
#include "internal.h"
#include "os/os.h"

#include <assert.h>
#include <rdma/fi_errno.h>
#include <stdlib.h>

// It bounds the memory that is pinned for one message, and how long others queue behind it.
enum { LARGEST_PIECE = 16 << 20 };
// A write's remote data holds the writer's process number, and random bits that authenticate it.
enum { REMOTE_DATA_PROCESSES = 1 << 24 };

struct ofi_read {
    struct list link; // In its peer's new_reads or requested_reads.
    _Atomic enum copy_state state;
    char *local;
    uintptr_t remote;
    int64_t left;
    struct wire_read piece;
    struct region region;
};

// The owner's side of one piece.
struct write {
    struct operation operation;
    struct list link; // In its peer's new_writes, or in started_writes.
    struct peer *peer;
    struct wire_read piece;
    struct region region;
};

static struct list started_writes = LIST_EMPTY(started_writes);
static int64_t reads_and_writes;

// A write to a lost peer may never end, and the provider cannot cancel it, so it does not count.
bool reads_are_under_way(void)
{
    int64_t count = reads_and_writes;
    list_for_each (link, &started_writes)
        count -= !peer_is_alive(container_of(link, struct write, link)->peer);
    return count;
}

static int64_t largest_piece(void)
{
    return min64(fabric_largest_write(), LARGEST_PIECE);
}

static struct ofi_read *read_at(struct list *link)
{
    return container_of(link, struct ofi_read, link);
}

struct ofi_read *ofi_read_start(int process, void *local, uintptr_t remote, int64_t bytes)
{
    // A bad page must raise its signal here. The provider would just drop the connection.
    pages_touch_for_writing(local, bytes);
    struct ofi_read *read = malloc(sizeof *read);
    if (!read)
        return NULL;
    *read =
        (struct ofi_read){.state = COPY_UNDER_WAY, .local = local, .remote = remote, .left = bytes};
    WITH_NETWORK_LOCKED();
    struct peer *peer = peer_of(process);
    reads_and_writes++;
    list_append(&peer->new_reads, &read->link);
    if (!peer_is_alive(peer))
        reads_fail(peer);
    else if (!peer_send_queued(peer))
        peer_mark_busy(peer);
    return read;
}

enum copy_state ofi_read_test(struct ofi_read *read)
{
    const enum copy_state state = load_acquire(&read->state); // It pairs with end_read.
    if (state != COPY_UNDER_WAY)
        free(read);
    return state;
}

static void end_read(struct ofi_read *read, enum copy_state state)
{
    list_remove(&read->link);
    reads_and_writes--;
    region_close(&read->region);
    store_release(&read->state, state);
    mailbox_wake(own_mailbox);
}

void reads_request(struct peer *peer)
{
    static uint64_t serials;
    assert(peer_accepts_packets(peer));
    list_for_each_safe (link, &peer->new_reads) {
        struct ofi_read *read = read_at(link);
        const int64_t bytes = min64(read->left, largest_piece());
        if (!bytes || !region_open_as_target(&read->region, read->local, bytes)) {
            end_read(read, COPY_FAILED);
            continue;
        }
        read->piece = (struct wire_read){.serial = ++serials,
                                         .source = read->remote,
                                         .bytes = bytes,
                                         .address = read->region.address,
                                         .key = read->region.key};
        if (fabric_has_remote_data() && peer->process < REMOTE_DATA_PROCESSES)
            read->piece.remote_data = read->region.key * REMOTE_DATA_PROCESSES + peer->process;
        *(struct wire_read *)peer_post(peer, MESSAGE_READ_REQUEST, sizeof read->piece) =
            read->piece;
        list_remove(link);
        list_append(&peer->requested_reads, link);
        peer->is_connected = true; // Our endpoint must now stay open until it has answered.
    }
}

static void end_piece(struct peer *peer, struct ofi_read *read, bool is_written)
{
    const int64_t bytes = is_written ? (int64_t)read->piece.bytes : 0;
    add_relaxed(&network.counts.fetched_bytes, bytes);
    read->local += bytes;
    read->remote += bytes;
    read->left -= bytes;
    if (is_written && read->left) {
        region_close(&read->region);
        list_remove(&read->link);
        list_append(&peer->new_reads, &read->link);
    } else {
        end_read(read, is_written ? COPY_DONE : COPY_FAILED);
    }
    peer->has_answered = true;
    // A suspended peer waits to hear that we have stopped reading.
    peer->must_send_status |= peer->epoch % 2 == 0 && list_is_empty(&peer->requested_reads);
    peer_mark_busy(peer);
}

void read_take_remote_data(uint64_t remote_data)
{
    const int process = (int)(remote_data % REMOTE_DATA_PROCESSES);
    if (!remote_data || process >= process_count())
        return;
    struct peer *peer = peer_of(process);
    list_for_each (link, &peer->requested_reads) {
        if (read_at(link)->piece.remote_data == remote_data) {
            end_piece(peer, read_at(link), true);
            return;
        }
    }
}

static void free_write(struct write *write)
{
    list_remove(&write->link);
    reads_and_writes--;
    region_close(&write->region);
    free(write);
}

static void end_write(struct write *write, bool is_written)
{
    const enum message_kind kind = is_written ? MESSAGE_READ_DONE : MESSAGE_READ_FAILED;
    write->peer->has_answered |= is_written;
    if (!is_written || !write->piece.remote_data)
        *(struct wire_read *)peer_post(write->peer, kind, sizeof write->piece) = write->piece;
    free_write(write);
}

static void write_ended(struct operation *operation, size_t bytes, const char *error)
{
    end_write(container_of(operation, struct write, operation), !error);
}

// A provider that meets a bad page may leave the connection in the middle of a write. So such a
// read fails, and the core then copies the buffer, which faults as it would on one host.
static void take_request(struct peer *peer, const struct wire_read *piece)
{
    const void *source = (const void *)(uintptr_t)piece->source;
    struct write *write = allocate_or_die(sizeof *write);
    *write = (struct write){.operation.ended = write_ended, .peer = peer, .piece = *piece};
    reads_and_writes++;
    list_append(&peer->new_writes, &write->link);
    peer_mark_busy(peer);
    if (!peer_is_alive(peer) || piece->bytes > (uint64_t)largest_piece() ||
        !pages_are_readable(source, piece->bytes) ||
        !region_open_as_source(&write->region, source, piece->bytes))
        end_write(write, false);
}

void read_take_message(struct peer *peer, enum message_kind kind, const struct wire_read *body)
{
    if (kind == MESSAGE_READ_REQUEST) {
        take_request(peer, body);
        return;
    }
    list_for_each (link, &peer->requested_reads) {
        if (read_at(link)->piece.serial == body->serial) {
            end_piece(peer, read_at(link), kind == MESSAGE_READ_DONE);
            return;
        }
    }
}

bool writes_start(struct peer *peer)
{
    list_for_each_safe (link, &peer->new_writes) {
        struct write *write = container_of(link, struct write, link);
        const int error =
            fabric_write(peer->address, &write->region, &write->piece, &write->operation);
        if (error == -FI_EAGAIN)
            return false;
        if (error) {
            end_write(write, false);
        } else {
            list_remove(link);
            list_append(&started_writes, link);
        }
    }
    return true;
}

static void free_writes(struct list *writes)
{
    list_for_each_safe (link, writes)
        free_write(container_of(link, struct write, link));
}

void reads_fail(struct peer *peer)
{
    list_splice(&peer->new_reads, &peer->requested_reads);
    list_for_each_safe (link, &peer->new_reads)
        end_read(read_at(link), COPY_FAILED);
    free_writes(&peer->new_writes);
}

void writes_abandon(void)
{
    free_writes(&started_writes);
}
