// Two-phase I/O: the ranks exchange data, so that a few of them, the aggregators, can read or write
// large pieces for all.
//
// The file is cut into domains of equal size, which are assigned to the aggregators round-robin. In
// each round every aggregator serves one domain, so a rank's data for a round is contiguous in its
// stream. A rank sends a header to each aggregator whose domain overlaps its bounds. If it has data
// there, its run list follows, and then the data moves: to the aggregator for a write, or from it.
#include "base/fatal.h"
#include "coll/coll_api.h"
#include "core/p2p.h"
#include "io/collective.h"
#include "io/coverage.h"
#include "mpit/counters.h"

#include <stdlib.h>

enum { TAG_TO_AGGREGATOR, TAG_FROM_AGGREGATOR };

enum {
    LONG_RUN = 64 << 10, // a run this long is as cheap to write in place as to send
    MAX_SPREAD = 8,      // limit on the range's size divided by the bytes accessed
    MAX_OVERLAP = 2,     // limit on the bytes accessed divided by the range's size
    MANY_STRIPES = 4,    // a run of this many stripes shares too few with other runs to matter
};

// One rank's part of one domain.
struct part {
    struct {
        int64_t entries, bytes;
    } header;
    struct run_list list;
    char *data;
    int64_t received;
};

struct exchange {
    struct comm *comm;
    int64_t round_start, end; // in the file
    int64_t domain_size;
    int aggregators;
    int own_domain;        // the domain that this rank serves in each round, or -1
    struct bounds *bounds; // of each rank
    struct cursor cursor;
    bool at_end_of_file;
    struct part *own_parts;  // for each aggregator
    struct part *peer_parts; // only on an aggregator: for each rank but itself
    // Requests that need not complete before the end of the round.
    struct pending_set background;
    struct io_buffer peer_data, image, scratch;
    struct coverage coverage;
    struct run_list covered;
};

// If the ranks' extents add up to no more than the whole range, they are not interleaved. Two-phase
// I/O then helps only if they would otherwise contend for the file system's lock on a stripe.
bool two_phase_is_worthwhile(const struct access_summary *summary)
{
    if (summary->max.must_be_independent || !summary->max.aggregators ||
        summary->sum.active_ranks < 2)
        return false;
    const double extent = (double)(summary->max.end + summary->max.negated_start);
    const double bytes = summary->sum.bytes, runs = summary->sum.runs;
    if (extent / MAX_SPREAD > bytes || bytes / MAX_OVERLAP > extent)
        return false;
    return bytes / runs < MANY_STRIPES * (double)summary->max.split_stripe ||
           (runs > summary->sum.active_ranks && bytes / runs < LONG_RUN &&
            summary->sum.extents > extent);
}

static int rank_of_aggregator(const struct exchange *exchange, int domain)
{
    return (int)((int64_t)domain * exchange->comm->size / exchange->aggregators);
}

static int64_t domain_start(const struct exchange *exchange, int domain)
{
    return exchange->round_start + domain * exchange->domain_size;
}

static bool overlaps_domain(const struct collective_io *io, int rank, int domain)
{
    const struct bounds bounds = io->exchange->bounds[rank];
    return bounds.start < domain_start(io->exchange, domain + 1) &&
           bounds.end > domain_start(io->exchange, domain);
}

static struct part *part_of(struct exchange *exchange, int rank)
{
    return rank == exchange->comm->rank ? &exchange->own_parts[exchange->own_domain]
                                        : &exchange->peer_parts[rank];
}

static void send(struct collective_io *io, const void *data, int64_t bytes, int rank, int tag)
{
    struct exchange *exchange = io->exchange;
    failure_note(&io->failure,
                 p2p_isend(exchange->comm, TRAFFIC_SERVICE, data, bytes, predefined(MPI_BYTE), rank,
                           tag, &pending_add(&exchange->background)->request));
}

static struct pending *receive(struct collective_io *io, void *data, int64_t bytes, int rank,
                               int tag)
{
    // An aggregator replies in its last stage of a round, so earlier stages must not wait for that.
    struct pending *pending =
        pending_add(tag == TAG_FROM_AGGREGATOR ? &io->exchange->background : &io->awaited);
    failure_note(&io->failure, p2p_irecv(io->exchange->comm, TRAFFIC_SERVICE, data, bytes,
                                         predefined(MPI_BYTE), rank, tag, &pending->request));
    return pending;
}

static void free_parts(struct part *parts, int count)
{
    for (int i = 0; parts && i < count; i++)
        free(parts[i].list.buffer.bytes);
    free(parts);
}

static void free_exchange(struct exchange *exchange)
{
    walk_end(&exchange->cursor.walk);
    free_parts(exchange->own_parts, exchange->aggregators);
    free_parts(exchange->peer_parts, exchange->comm->size);
    free(exchange->bounds);
    free(exchange->background.buffer.bytes);
    free(exchange->peer_data.bytes);
    free(exchange->image.bytes);
    free(exchange->scratch.bytes);
    free(exchange->coverage.bits.bytes);
    free(exchange->covered.buffer.bytes);
    free(exchange);
}

static void begin_round(struct collective_io *io);

static void end_round(struct collective_io *io)
{
    struct exchange *exchange = io->exchange;
    if (!access_writes(&io->access) && !io->failure.class) {
        int64_t got = 0;
        for (int domain = 0; domain < exchange->aggregators && !exchange->at_end_of_file;
             domain++) {
            got += exchange->own_parts[domain].received;
            exchange->at_end_of_file =
                exchange->own_parts[domain].received < exchange->own_parts[domain].list.bytes;
        }
        failure_note(&io->failure, stream_consume(&io->access.stream, got));
    }
    exchange->round_start = domain_start(exchange, exchange->aggregators);
    io->next = begin_round;
    if (exchange->round_start >= exchange->end) {
        free_exchange(exchange);
        io->next = collective_agree_on_error;
    }
}

// Returns an empty image of the part of this aggregator's domain that the ranks access.
static struct image image_of_domain(struct exchange *exchange)
{
    struct image image = {.start = INT64_MAX};
    for (int rank = 0; rank < exchange->comm->size; rank++) {
        const struct run_list *list = &part_of(exchange, rank)->list;
        if (list->length) {
            image.start = min64(image.start, run_list_start(list));
            image.end = max64(image.end, run_list_end(list));
        }
    }
    image.start = min64(image.start, image.end);
    image.bytes = io_buffer_reserve(&exchange->image, image.end - image.start);
    return image;
}

static int write_domain(struct exchange *exchange, struct disk *disk)
{
    const struct image image = image_of_domain(exchange);
    if (image.start == image.end)
        return MPI_SUCCESS;
    coverage_reset(&exchange->coverage, image);
    for (int rank = 0; rank < exchange->comm->size; rank++) {
        const struct part *part = part_of(exchange, rank);
        if (!part->list.length)
            continue;
        image_scatter(image, run_list_entries(&part->list), part->list.length, part->data);
        coverage_add(&exchange->coverage, &part->list);
    }
    coverage_pack(&exchange->coverage, image, &exchange->covered);
    const bool locks = disk_writes_need_lock(disk);
    if (locks)
        TRY(disk_lock(disk, image.start, image.end, true, false));
    const int error = disk_write(disk, &exchange->covered, image.bytes, &exchange->scratch);
    return locks ? disk_unlock(disk, true, error) : error;
}

// A reply that is shorter than requested tells its receiver that the file has ended.
static void read_domain(struct collective_io *io)
{
    struct exchange *exchange = io->exchange;
    struct image image = image_of_domain(exchange);
    const int error = disk_read_image(&io->access.file->disk, &image);
    failure_note(&io->failure, error);
    if (error)
        image.end = image.start;
    for (int rank = 0; rank < exchange->comm->size; rank++) {
        struct part *part = part_of(exchange, rank);
        if (!part->list.length)
            continue;
        part->received =
            image_gather(image, run_list_entries(&part->list), part->list.length, part->data);
        if (rank != exchange->comm->rank)
            send(io, part->data, part->received, rank, TAG_FROM_AGGREGATOR);
    }
}

static void serve_domain(struct collective_io *io)
{
    WITHOUT_CALL_LOCK();
    struct exchange *exchange = io->exchange;
    if (exchange->peer_parts && !access_writes(&io->access))
        read_domain(io);
    else if (exchange->peer_parts && !io->failure.class)
        failure_note(&io->failure, write_domain(exchange, &io->access.file->disk));
    const struct pending_set empty = io->awaited;
    io->awaited = exchange->background; // end_round waits for these
    exchange->background = empty;
    io->next = end_round;
}

static void receive_parts(struct collective_io *io)
{
    struct exchange *exchange = io->exchange;
    int64_t total = 0;
    for (int rank = 0; rank < exchange->comm->size; rank++)
        total += exchange->peer_parts[rank].header.bytes;
    char *data = io_buffer_reserve(&exchange->peer_data, total);
    for (int rank = 0; rank < exchange->comm->size; rank++) {
        struct part *part = &exchange->peer_parts[rank];
        part->list.length = part->header.entries;
        if (!part->list.length)
            continue;
        const int64_t bytes = part->list.length * sizeof(struct runs);
        receive(io, io_buffer_reserve(&part->list.buffer, bytes), bytes, rank, TAG_TO_AGGREGATOR);
        part->data = data;
        data += part->header.bytes;
        if (access_writes(&io->access))
            receive(io, part->data, part->header.bytes, rank, TAG_TO_AGGREGATOR);
    }
    io->next = serve_domain;
}

static void send_part(struct collective_io *io, struct part *part, int rank)
{
    const struct run_list *list = &part->list;
    part->header.entries = list->length;
    part->header.bytes = list->bytes;
    send(io, &part->header, sizeof part->header, rank, TAG_TO_AGGREGATOR);
    if (!list->length)
        return;
    send(io, list->buffer.bytes, list->length * sizeof(struct runs), rank, TAG_TO_AGGREGATOR);
    if (access_writes(&io->access))
        send(io, part->data, list->bytes, rank, TAG_TO_AGGREGATOR);
    else
        receive(io, part->data, list->bytes, rank, TAG_FROM_AGGREGATOR)->received = &part->received;
}

// Divides this round's data among the aggregators. A finished or failed rank has empty parts.
static void make_parts(struct collective_io *io)
{
    struct exchange *exchange = io->exchange;
    struct stream *stream = &io->access.stream;
    int64_t total = 0;
    for (int domain = 0; domain < exchange->aggregators; domain++) {
        struct run_list *list = &exchange->own_parts[domain].list;
        cursor_take(&exchange->cursor, domain_start(exchange, domain + 1), list);
        total += list->bytes;
    }
    char *data = NULL;
    const bool has_data = total && !io->failure.class && !exchange->at_end_of_file;
    if (has_data && access_writes(&io->access))
        failure_note(&io->failure, stream_produce(stream, total, &data));
    else if (has_data)
        data = stream_reserve(stream, total);
    for (struct part *part = exchange->own_parts;
         part < exchange->own_parts + exchange->aggregators; part++) {
        part->received = 0;
        part->data = data;
        if (data)
            data += part->list.bytes;
        else
            run_list_clear(&part->list);
    }
}

static void begin_round(struct collective_io *io)
{
    struct exchange *exchange = io->exchange;
    const int self = exchange->comm->rank;
    make_parts(io);
    for (int domain = 0; domain < exchange->aggregators; domain++)
        if (domain != exchange->own_domain && overlaps_domain(io, self, domain))
            send_part(io, &exchange->own_parts[domain], rank_of_aggregator(exchange, domain));
    for (int rank = 0; exchange->peer_parts && rank < exchange->comm->size; rank++) {
        struct part *part = &exchange->peer_parts[rank];
        part->header.entries = part->header.bytes = 0;
        if (rank != self && overlaps_domain(io, rank, exchange->own_domain))
            receive(io, &part->header, sizeof part->header, rank, TAG_TO_AGGREGATOR);
    }
    io->next = exchange->peer_parts ? receive_parts : serve_domain;
}

void two_phase_begin(struct collective_io *io)
{
    const struct access *access = &io->access;
    struct comm *comm = access->file->comm;
    const struct access_summary *all = &io->summary;
    const int64_t start = -all->max.negated_start, domain_size = all->max.domain_size;
    struct exchange *exchange = io->exchange = allocate_or_die(sizeof *exchange);
    *exchange =
        (struct exchange){.comm = comm,
                          .round_start = start - start % domain_size,
                          .end = all->max.end,
                          .domain_size = domain_size,
                          .aggregators = (int)all->max.aggregators,
                          .bounds = allocate_or_die(comm->size * sizeof(struct bounds)),
                          .own_domain = -1,
                          .own_parts = allocate_or_die(all->max.aggregators * sizeof(struct part))};
    for (int domain = 0; domain < exchange->aggregators; domain++)
        if (rank_of_aggregator(exchange, domain) == comm->rank)
            exchange->own_domain = domain;
    if (exchange->own_domain >= 0)
        exchange->peer_parts = allocate_or_die(comm->size * sizeof(struct part));
    cursor_start(&exchange->cursor, &access->file->view, access->view_byte, access->stream.bytes);
    counter_add(file_exchanges, 1);
    struct datatype *byte = predefined(MPI_BYTE);
    failure_note(&io->failure, lu_allgather(&io->bounds, sizeof io->bounds, byte, exchange->bounds,
                                            sizeof io->bounds, byte, comm, as_awaited(io)));
    io->next = begin_round;
}
