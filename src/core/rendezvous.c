// The rendezvous protocol; see protocol.h.
#include "base/fatal.h"
#include "core/observer.h"
#include "core/protocol.h"

#include <assert.h>

enum { LEAST_PIECE = 4 << 10, PIECES = 8 };

// Pieces are short enough that the receiver copies one out while the sender copies the next in.
static int64_t piece_bytes(const struct transfer *transfer)
{
    const int64_t piece = round_up(max64(transfer->span.bytes / PIECES, LEAST_PIECE), CACHE_LINE);
    return min64(piece, transfer->link->connection.limits.largest_payload / 2);
}

// Whether sender and receiver are likely to copy at the same time. They are not if the sender may
// leave MPI, or if they may share a processor.
static bool both_can_copy(const struct request *send)
{
    return send->blocking && !host_is_oversubscribed;
}

static bool fits_in_pair_buffer(const struct transfer *transfer)
{
    const struct connection *connection = &transfer->link->connection;
    return transfer->span.bytes <= min64(connection_cached_room(connection), setting(tray_limit)) &&
           !load_relaxed(connection->is_congested);
}

// Two copies through shared memory beat process_vm_readv if they run at once, or use a pair buffer.
static bool prefers_single_copy(const struct request *send)
{
    const struct span *span = &send->transfer.span;
    const struct link *link = send->transfer.link;
    if (!span_is_contiguous(span) || !setting(single_copy) || span->bytes <= eager_limit_of(link) ||
        fits_in_pair_buffer(&send->transfer))
        return false;
    return !link->connection.limits.reads_use_processor || !both_can_copy(send) ||
           span->bytes >= setting(single_copy_limit);
}

static int64_t bytes_to_carry(const struct request *send)
{
    const struct transfer *transfer = &send->transfer;
    const struct connection *connection = &transfer->link->connection;
    if (load_relaxed(connection->is_congested))
        return 0;
    if (transfer->span.bytes <=
            min64(eager_limit_of(transfer->link), connection->limits.largest_payload) ||
        (!both_can_copy(send) && fits_in_pair_buffer(transfer)))
        return transfer->span.bytes;
    return min64(piece_bytes(transfer), transfer->span.bytes);
}

// Begins a packet whose payload is the transfer's next `bytes`.
static struct outgoing begin_with_data(struct transfer *transfer, int64_t bytes)
{
    struct connection *connection = &transfer->link->connection;
    const struct outgoing out = connection_begin(connection, bytes);
    write_part(transfer->link, out.data, &transfer->span, transfer->moved, bytes);
    transfer->moved += bytes;
    connection_expect_more(connection, transfer->span.bytes - transfer->moved);
    return out;
}

bool rendezvous_start(struct request *send)
{
    struct transfer *transfer = &send->transfer;
    const bool single_copy = prefers_single_copy(send);
    const int64_t carried = single_copy ? 0 : bytes_to_carry(send);
    if (!connection_has_room(&transfer->link->connection, carried, false))
        return false;
    transfer->moved = 0;
    const struct outgoing out = begin_with_data(transfer, carried);
    struct packet *packet = out.packet;
    transfer->serial = ++transfer->link->rendezvous_count;
    transfer->exposed_bytes = single_copy ? transfer->span.bytes : 0;
    transfer->link->exposed_bytes += transfer->exposed_bytes;
    packet->kind = PACKET_READY_TO_SEND;
    packet->context = transfer->context->id;
    packet->source = transfer->entry.source;
    packet->tag = transfer->tag;
    packet->words[0] = (uintptr_t)send;
    packet->words[1] = transfer->serial;
    packet->words[2] = transfer->span.bytes;
    packet->words[3] = single_copy ? (uintptr_t)transfer->span.base : 0;
    connection_send(&transfer->link->connection, out);
    return true;
}

void rendezvous_cancel(struct request *send)
{
    const struct transfer *transfer = &send->transfer;
    control_send(transfer->link,
                 (struct control_packet){.kind = PACKET_CANCEL,
                                         .words = {transfer->context->id, transfer->serial}});
}

// Sends DONE if the receiver has all that it wants, and otherwise CLEAR_TO_SEND for the rest.
static void answer(struct request *receive)
{
    struct transfer *transfer = &receive->transfer;
    const bool done = transfer->moved == transfer->wanted;
    if (measuring() && (!done || transfer->stage == STAGE_READING))
        measure_bulk(receive, done);
    transfer->stage = STAGE_FINISHING;
    if (!done)
        list_append(&transfer->link->awaiting, &transfer->entry.order);
    control_send(transfer->link,
                 (struct control_packet){.kind = done ? PACKET_DONE : PACKET_CLEAR_TO_SEND,
                                         .words = {transfer->partner, (uintptr_t)receive,
                                                   transfer->moved, transfer->wanted},
                                         .completes = done ? receive : NULL});
}

static void join_bulk(struct transfer *transfer, enum stage stage)
{
    transfer->stage = stage;
    link_enqueue(transfer->link, &transfer->link->bulk, &transfer->entry.order);
}

void rendezvous_accept(struct request *receive, const struct envelope *envelope)
{
    struct transfer *transfer = &receive->transfer;
    struct link *link = link_to(transfer->context->channel, envelope->process);
    transfer->link = link;
    transfer->partner = envelope->send;
    if (is_checked(transfer->context))
        observer.checks->accepted(receive);
    transfer->wanted = min64(envelope->length, transfer->span.bytes);
    transfer->moved = min64(envelope->carried, transfer->wanted);
    if (envelope->address && transfer->wanted && span_is_contiguous(&transfer->span) &&
        remote_read_start(&transfer->read, &link->connection, link->process, transfer->span.base,
                          envelope->address, transfer->wanted))
        join_bulk(transfer, STAGE_READ_QUEUED);
    else
        answer(receive);
}

// The sender is asked to help unless it has at least as much to read from this process.
static void begin_read(struct transfer *transfer)
{
    transfer->stage = STAGE_READING;
    if (remote_read_share(&transfer->read, !host_is_oversubscribed &&
                                               transfer->link->exposed_bytes < transfer->wanted))
        control_send(
            transfer->link,
            (struct control_packet){.kind = PACKET_SHARE_COPY,
                                    .words = {transfer->partner, (uintptr_t)transfer->span.base,
                                              transfer->wanted, transfer->read.copy.round}});
}

static bool advance_read(struct request *receive)
{
    struct transfer *transfer = &receive->transfer;
    const enum copy_state state = remote_read_step(&transfer->read);
    if (state == COPY_MORE_TO_CLAIM || state == COPY_UNDER_WAY)
        return state == COPY_MORE_TO_CLAIM;
    list_remove(&transfer->entry.order);
    transfer->moved = state == COPY_DONE ? transfer->wanted : 0;
    answer(receive);
    return true;
}

static void stop_helping(struct transfer *transfer)
{
    transfer->stage = STAGE_AWAITING_REPLY;
    list_remove(&transfer->entry.order);
    list_append(&transfer->link->awaiting, &transfer->entry.order);
}

static void stop_awaiting_reply(struct transfer *transfer)
{
    assert(transfer->stage == STAGE_AWAITING_REPLY || transfer->stage == STAGE_HELPING);
    list_remove(&transfer->entry.order);
    transfer->link->exposed_bytes -= transfer->exposed_bytes;
    assert(transfer->link->exposed_bytes >= 0);
}

static bool stream(struct request *send)
{
    struct transfer *transfer = &send->transfer;
    const int64_t bytes = min64(piece_bytes(transfer), transfer->wanted - transfer->moved);
    if (!connection_has_room(&transfer->link->connection, bytes, true))
        return false;
    const struct outgoing out = begin_with_data(transfer, bytes);
    out.packet->kind = PACKET_DATA;
    out.packet->words[0] = transfer->partner;
    connection_send(&transfer->link->connection, out);
    if (transfer->moved == transfer->wanted) {
        list_remove(&transfer->entry.order);
        transfer_complete(send);
    }
    return true;
}

bool rendezvous_advance(struct request *request)
{
    struct transfer *transfer = &request->transfer;
    switch (transfer->stage) {
    case STAGE_READ_QUEUED:
        begin_read(transfer);
        return true;
    case STAGE_READING:
        return advance_read(request);
    case STAGE_HELPING:
        if (remote_read_step(&transfer->read) != COPY_MORE_TO_CLAIM)
            stop_helping(transfer);
        return true;
    default:
        assert(transfer->stage == STAGE_STREAMING);
        return stream(request);
    }
}

static void take_data(struct request *receive, const char *data, int64_t bytes)
{
    struct transfer *transfer = &receive->transfer;
    assert(transfer->stage == STAGE_FINISHING);
    if (unlikely(bytes > transfer->wanted - transfer->moved))
        fatal(1, "process %d has sent more data than was asked for", transfer->link->process);
    span_write(&transfer->span, transfer->moved, data, bytes);
    transfer->moved += bytes;
    if (transfer->moved == transfer->wanted) {
        list_remove(&transfer->entry.order);
        transfer_complete(receive);
    }
}

static void start_helping(struct transfer *transfer, const struct incoming *request)
{
    const uint64_t *words = request->packet->words;
    if (!remote_read_help(&transfer->read, request, transfer->span.base, words[1],
                          (int64_t)words[2], words[3]))
        return;
    list_remove(&transfer->entry.order);
    join_bulk(transfer, STAGE_HELPING);
}

static void start_streaming(struct transfer *transfer, const struct packet *packet)
{
    stop_awaiting_reply(transfer);
    transfer->partner = packet->words[1];
    transfer->moved = (int64_t)packet->words[2];
    transfer->wanted = (int64_t)packet->words[3];
    join_bulk(transfer, STAGE_STREAMING);
}

void rendezvous_handle_packet(struct channel *channel, const struct incoming *incoming)
{
    const struct packet *packet = incoming->packet;
    struct request *request = (struct request *)(uintptr_t)packet->words[0];
    switch (packet->kind) {
    case PACKET_DATA:
        take_data(request, incoming->payload, packet->payload_bytes);
        break;
    case PACKET_SHARE_COPY:
        start_helping(&request->transfer, incoming);
        break;
    case PACKET_CLEAR_TO_SEND:
        start_streaming(&request->transfer, packet);
        break;
    case PACKET_RECEIPT:
        if (observer.checks)
            observer.checks->receipt(request, packet->words);
        break;
    case PACKET_CANCEL:
        unexpected_cancel(context_find(channel, packet->words[0]), incoming->process,
                          packet->words[1]);
        break;
    default:
        request->status.MPI_internal[STATUS_CANCELLED] = packet->kind == PACKET_CANCELLED;
        stop_awaiting_reply(&request->transfer);
        transfer_complete(request);
    }
}
