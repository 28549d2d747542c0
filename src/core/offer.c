// Messages that wait for their receive: the offer, its answers, and the two ways to move the data.
#include "base/fatal.h"
#include "core/observer.h"
#include "core/protocol.h"
#include "transport/ofi/net.h"
#include "transport/shm/gather.h"

enum { LEAST_PIECE = 4 << 10, PIECES = 8 };

// Short enough that the receiver copies one piece while the sender copies the next.
static int64_t piece_bytes(const struct transfer *transfer)
{
    const int64_t piece = round_up(max64(transfer->span.bytes / PIECES, LEAST_PIECE), CACHE_LINE);
    return min64(piece, ring_largest_payload(&transfer->link->writer) / 2);
}

// The receiver will copy while we do. That is not to be expected of a nonblocking sender, or on a
// crowded machine.
static bool both_can_copy(const struct request *send)
{
    return send->blocking && !machine_is_crowded;
}

static bool fits_on_tray(const struct transfer *transfer)
{
    const struct ring_writer *writer = &transfer->link->writer;
    return transfer->span.bytes <= min64(writer->tray.room, setting(tray_limit)) &&
           !load_relaxed(&writer->end.peer->congested);
}

// Two copies are quicker than the system call if they run at once, or go by a tray.
static bool prefers_single_copy(const struct request *send)
{
    const struct span *span = &send->transfer.span;
    const struct link *link = send->transfer.link;
    if (span->layout || !setting(single_copy) || span->bytes <= eager_limit_of(link) ||
        fits_on_tray(&send->transfer))
        return false;
    return link->is_far || !both_can_copy(send) || span->bytes >= setting(single_copy_limit);
}

static int64_t bytes_to_carry(const struct request *send)
{
    const struct transfer *transfer = &send->transfer;
    const struct ring_writer *writer = &transfer->link->writer;
    if (load_relaxed(&writer->end.peer->congested))
        return 0;
    if (transfer->span.bytes <=
            min64(eager_limit_of(transfer->link), ring_largest_payload(writer)) ||
        (!both_can_copy(send) && fits_on_tray(transfer)))
        return transfer->span.bytes;
    return min64(piece_bytes(transfer), transfer->span.bytes);
}

// Claims a packet, with so many of the transfer's next bytes as its payload.
static struct packet *claim_with_data(struct transfer *transfer, int64_t bytes)
{
    struct ring_writer *writer = &transfer->link->writer;
    struct packet *packet = ring_claim(writer, bytes);
    if (!packet)
        return NULL;
    write_part(transfer->link, ring_take_payload(writer, bytes), &transfer->span, transfer->moved,
               bytes);
    transfer->moved += bytes;
    ring_keep_tray(writer, transfer->span.bytes - transfer->moved);
    return packet;
}

bool offer_send(struct request *send)
{
    struct transfer *transfer = &send->transfer;
    const bool single_copy = prefers_single_copy(send);
    const int64_t carried = single_copy ? 0 : bytes_to_carry(send);
    transfer->moved = 0;
    struct packet *packet = claim_with_data(transfer, carried);
    if (!packet)
        return false;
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
    ring_publish(&transfer->link->writer, packet, carried);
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

// These two return false if the data must be streamed.
static bool queue_pull(struct transfer *transfer, uintptr_t address)
{
    struct link *link = transfer->link;
    if (!shm_can_reach(link->process))
        return false;
    transfer->copy = (struct copy_side){.shared = &link->writer.end.ring->copy,
                                        .process = link->process,
                                        .local = transfer->span.base,
                                        .remote = address,
                                        .bytes = transfer->wanted};
    join_bulk(transfer, STAGE_PULL_QUEUED);
    return true;
}

static bool begin_fetch(struct transfer *transfer, uintptr_t address)
{
    transfer->fetch =
        net_fetch(transfer->link->process, transfer->span.base, address, transfer->wanted);
    if (transfer->fetch)
        join_bulk(transfer, STAGE_FETCHING);
    return transfer->fetch;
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
    const bool may_pull = envelope->address && transfer->wanted && !transfer->span.layout;
    if (!may_pull || !(link->is_far ? begin_fetch : queue_pull)(transfer, envelope->address))
        answer(receive);
}

// A sender that has as much to copy from us has no time to help.
static void begin_pull(struct transfer *transfer)
{
    struct copy_side *copy = &transfer->copy;
    transfer->stage = STAGE_PULLING;
    copy->is_alone = machine_is_crowded || transfer->link->lent >= copy->bytes;
    if (copy_begin(copy))
        note_send(transfer->link, (struct note){.kind = PACKET_HELP,
                                                .words = {transfer->partner, (uintptr_t)copy->local,
                                                          copy->bytes, copy->round}});
}

static void end_pull(struct request *receive, bool has_all)
{
    struct transfer *transfer = &receive->transfer;
    list_remove(&transfer->entry.order);
    transfer->stage = STAGE_PULLING;
    transfer->moved = has_all ? transfer->wanted : 0;
    answer(receive);
}

static bool collect_fetch(struct request *receive)
{
    const enum fetch_state state = net_fetch_collect(receive->transfer.fetch);
    if (state != FETCH_UNDER_WAY)
        end_pull(receive, state == FETCH_DONE);
    return state != FETCH_UNDER_WAY;
}

static bool pull(struct request *receive)
{
    struct transfer *transfer = &receive->transfer;
    const enum copy_state state = copy_step(&transfer->copy);
    if (state == COPY_MORE_TO_CLAIM || state == COPY_UNDER_WAY)
        return state == COPY_MORE_TO_CLAIM;
    end_pull(receive, state == COPY_DONE);
    return true;
}

static void stop_helping(struct transfer *transfer)
{
    if (transfer->stage == STAGE_HELPING)
        list_remove(&transfer->entry.order);
    transfer->stage = STAGE_OFFERED;
}

static void end_offer(struct transfer *transfer)
{
    stop_helping(transfer);
    transfer->link->lent -= transfer->lent;
}

static bool stream(struct request *send)
{
    struct transfer *transfer = &send->transfer;
    const int64_t bytes = min64(piece_bytes(transfer), transfer->wanted - transfer->moved);
    struct packet *packet = claim_with_data(transfer, bytes);
    if (!packet)
        return false;
    packet->kind = PACKET_DATA;
    packet->words[0] = transfer->partner;
    ring_publish(&transfer->link->writer, packet, bytes);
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
    case STAGE_FETCHING:
        return collect_fetch(request);
    case STAGE_HELPING:
        if (copy_step(&transfer->copy) != COPY_MORE_TO_CLAIM)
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
    if (transfer->moved == transfer->wanted)
        transfer_complete(receive);
}

static void start_helping(struct transfer *transfer, struct ring_reader *reader,
                          const struct packet *packet)
{
    if (!shm_can_reach(reader->process))
        return;
    transfer->copy = (struct copy_side){.shared = &reader->end.ring->copy,
                                        .round = packet->words[3],
                                        .process = reader->process,
                                        .is_sender = true,
                                        .local = transfer->span.base,
                                        .remote = packet->words[1],
                                        .bytes = (int64_t)packet->words[2]};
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

void offer_answered(struct channel *channel, struct ring_reader *reader,
                    const struct packet *packet)
{
    struct request *request = (struct request *)(uintptr_t)packet->words[0];
    switch (packet->kind) {
    case PACKET_DATA:
        take_data(request, ring_payload_of(reader, packet), packet->payload_bytes);
        break;
    case PACKET_HELP:
        start_helping(&request->transfer, reader, packet);
        break;
    case PACKET_STREAM:
        start_streaming(&request->transfer, packet);
        break;
    case PACKET_RECEIPT:
        if (observer.checks)
            observer.checks->receipt(request, packet->words);
        break;
    case PACKET_CANCEL:
        unexpected_withdraw(context_find(channel, packet->words[0]), reader->process,
                            packet->words[1]);
        break;
    default:
        request->status.MPI_internal[STATUS_CANCELLED] = packet->kind == PACKET_CANCELLED;
        end_offer(&request->transfer);
        transfer_complete(request);
    }
}
