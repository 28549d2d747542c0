// Messages that wait for their receive: the offer, its answers, and the two ways to move the data.
#include "base/fatal.h"
#include "core/observer.h"
#include "core/protocol.h"

#include <assert.h>

enum { LEAST_PIECE = 4 << 10, PIECES = 8 };

// Short enough that the receiver copies one piece while the sender copies the next.
static int64_t piece_bytes(const struct transfer *transfer)
{
    const int64_t piece = round_up(max64(transfer->span.bytes / PIECES, LEAST_PIECE), CACHE_LINE);
    return min64(piece, transfer->link->connection.limits.largest_payload / 2);
}

// The receiver will copy while we do. That is not to be expected of a nonblocking sender, or on a
// crowded machine.
static bool both_can_copy(const struct request *send)
{
    return send->blocking && !machine_is_crowded;
}

static bool fits_on_tray(const struct transfer *transfer)
{
    const struct connection *connection = &transfer->link->connection;
    return transfer->span.bytes <= min64(connection_cached_room(connection), setting(tray_limit)) &&
           !load_relaxed(connection->is_congested);
}

// Two copies are quicker than the system call if they run at once, or go by a tray.
static bool prefers_single_copy(const struct request *send)
{
    const struct span *span = &send->transfer.span;
    const struct link *link = send->transfer.link;
    if (!span_is_plain(span) || !setting(single_copy) || span->bytes <= eager_limit_of(link) ||
        fits_on_tray(&send->transfer))
        return false;
    return !link->connection.limits.reads_use_processor || !both_can_copy(send) || span->bytes >= setting(single_copy_limit);
}

static int64_t bytes_to_carry(const struct request *send)
{
    const struct transfer *transfer = &send->transfer;
    const struct connection *connection = &transfer->link->connection;
    if (load_relaxed(connection->is_congested))
        return 0;
    if (transfer->span.bytes <=
            min64(eager_limit_of(transfer->link), connection->limits.largest_payload) ||
        (!both_can_copy(send) && fits_on_tray(transfer)))
        return transfer->span.bytes;
    return min64(piece_bytes(transfer), transfer->span.bytes);
}

// Begins a packet with so many of the transfer's next bytes as its payload.
static struct outgoing begin_with_data(struct transfer *transfer, int64_t bytes)
{
    struct connection *connection = &transfer->link->connection;
    const struct outgoing out = connection_begin(connection, bytes);
    write_part(transfer->link, out.data, &transfer->span, transfer->moved, bytes);
    transfer->moved += bytes;
    connection_expect_more(connection, transfer->span.bytes - transfer->moved);
    return out;
}

bool offer_send(struct request *send)
{
    struct transfer *transfer = &send->transfer;
    const bool single_copy = prefers_single_copy(send);
    const int64_t carried = single_copy ? 0 : bytes_to_carry(send);
    if (!connection_has_room(&transfer->link->connection, carried, false))
        return false;
    transfer->moved = 0;
    const struct outgoing out = begin_with_data(transfer, carried);
    struct packet *packet = out.packet;
    transfer->serial = ++transfer->link->offers;
    transfer->lent = single_copy ? transfer->span.bytes : 0;
    transfer->link->lent += transfer->lent;
    packet->kind = PACKET_OFFER;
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

void offer_withdraw(struct request *send)
{
    const struct transfer *transfer = &send->transfer;
    note_send(transfer->link, (struct note){.kind = PACKET_CANCEL,
                                            .words = {transfer->context->id, transfer->serial}});
}

// The receiver's last word: either it has all that it wants, or the rest must be streamed.
static void answer(struct request *receive)
{
    struct transfer *transfer = &receive->transfer;
    const bool done = transfer->moved == transfer->wanted;
    if (measuring() && (!done || transfer->stage == STAGE_PULLING))
        measure_bulk(receive, done);
    transfer->stage = STAGE_FINISHING;
    if (!done)
        list_append(&transfer->link->awaiting, &transfer->entry.order);
    note_send(transfer->link, (struct note){.kind = done ? PACKET_DONE : PACKET_STREAM,
                                            .words = {transfer->partner, (uintptr_t)receive,
                                                      transfer->moved, transfer->wanted},
                                            .completes = done ? receive : NULL});
}

static void join_bulk(struct transfer *transfer, enum stage stage)
{
    transfer->stage = stage;
    link_enqueue(transfer->link, &transfer->link->bulk, &transfer->entry.order);
}

void offer_accept(struct request *receive, const struct envelope *envelope)
{
    struct transfer *transfer = &receive->transfer;
    struct link *link = link_to(transfer->context->channel, envelope->process);
    transfer->link = link;
    transfer->partner = envelope->send;
    if (is_checked(transfer->context))
        observer.checks->accepted(receive);
    transfer->wanted = min64(envelope->length, transfer->span.bytes);
    transfer->moved = min64(envelope->carried, transfer->wanted);
    if (envelope->address && transfer->wanted && span_is_plain(&transfer->span) &&
        remote_read_start(&transfer->read, &link->connection, link->process, transfer->span.base,
                          envelope->address, transfer->wanted))
        join_bulk(transfer, STAGE_PULL_QUEUED);
    else
        answer(receive);
}

// A sender that has as much to copy from us has no time to help.
static void begin_pull(struct transfer *transfer)
{
    transfer->stage = STAGE_PULLING;
    if (remote_read_share(&transfer->read,
                          !machine_is_crowded && transfer->link->lent < transfer->wanted))
        note_send(transfer->link,
                  (struct note){.kind = PACKET_HELP,
                                .words = {transfer->partner, (uintptr_t)transfer->span.base,
                                          transfer->wanted, transfer->read.copy.round}});
}

static bool pull(struct request *receive)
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
    transfer->stage = STAGE_OFFERED;
    list_remove(&transfer->entry.order);
    list_append(&transfer->link->awaiting, &transfer->entry.order);
}

static void end_offer(struct transfer *transfer)
{
    assert(transfer->stage == STAGE_OFFERED || transfer->stage == STAGE_HELPING);
    list_remove(&transfer->entry.order);
    transfer->link->lent -= transfer->lent;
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

bool offer_advance(struct request *request)
{
    struct transfer *transfer = &request->transfer;
    switch (transfer->stage) {
    case STAGE_PULL_QUEUED:
        begin_pull(transfer);
        return true;
    case STAGE_PULLING:
        return pull(request);
    case STAGE_HELPING:
        if (remote_read_step(&transfer->read) != COPY_MORE_TO_CLAIM)
            stop_helping(transfer);
        return true;
    default:
        return stream(request);
    }
}

static void take_data(struct request *receive, const char *data, int64_t bytes)
{
    struct transfer *transfer = &receive->transfer;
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
    end_offer(transfer);
    transfer->partner = packet->words[1];
    transfer->moved = (int64_t)packet->words[2];
    transfer->wanted = (int64_t)packet->words[3];
    join_bulk(transfer, STAGE_STREAMING);
}

void offer_answered(struct channel *channel, const struct incoming *incoming)
{
    const struct packet *packet = incoming->packet;
    struct request *request = (struct request *)(uintptr_t)packet->words[0];
    switch (packet->kind) {
    case PACKET_DATA:
        take_data(request, incoming->payload, packet->payload_bytes);
        break;
    case PACKET_HELP:
        start_helping(&request->transfer, incoming);
        break;
    case PACKET_STREAM:
        start_streaming(&request->transfer, packet);
        break;
    case PACKET_RECEIPT:
        if (observer.checks)
            observer.checks->receipt(request, packet->words);
        break;
    case PACKET_CANCEL:
        unexpected_withdraw(context_find(channel, packet->words[0]), incoming->process,
                            packet->words[1]);
        break;
    default:
        request->status.MPI_internal[STATUS_CANCELLED] = packet->kind == PACKET_CANCELLED;
        end_offer(&request->transfer);
        transfer_complete(request);
    }
}
