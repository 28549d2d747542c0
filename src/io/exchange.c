// Two-phase access: the ranks exchange data, so that a few of them, the aggregators, can read or
// write large pieces for all.
//
// The file is cut into windows, which are dealt to the aggregators in turn. In each round every
// aggregator serves one window, so a rank's data for a round is one stretch of its stream. A rank
// sends a heading to each aggregator whose window lies within its bounds; unless that is empty, its
// runs follow, and then the data goes one way or the other.
#include "base/fatal.h"
#include "coll/coll_api.h"
#include "core/p2p.h"
#include "io/collective.h"
#include "io/coverage.h"
#include "mpit/counters.h"

#include <stdlib.h>

enum { TAG_TO_AGGREGATOR, TAG_FROM_AGGREGATOR };

enum {
    LONG_RUN = 64 << 10, // as cheap to write where it is as to send
    MOST_SPREAD = 8,     // of the file's bytes, for each one that is accessed
    MOST_OVERLAP = 2,    // accesses of each byte
    MANY_STRIPES = 4,    // in a run, so that those which it shares with other runs matter little
};

// One rank's part of one window.
struct share {
    struct {
        int64_t entries, bytes;
    } heading;
    struct run_list list;
    char *data;
    int64_t received;
};

struct exchange {
    struct comm *comm;
    int64_t round_start, end; // in the file
    int64_t window_size;
    int aggregators;
    int own_window;        // in each round, or -1
    struct bounds *bounds; // of each rank
    struct cursor cursor;
    bool at_end_of_file;
    struct share *mine;   // for each aggregator
    struct share *theirs; // on an aggregator, for each rank; ours is in `mine`
    struct pending_set background;
    struct room their_data, image, spare;
    struct coverage coverage;
    struct run_list covered;
};

// Ranks whose bounds do not add up to more than the whole have little to give each other, unless
// they would take turns at the file system's lock on a stripe.
bool exchange_is_worthwhile(const struct survey *survey)
{
    if (survey->most.must_go_alone || !survey->most.aggregators || survey->sum.active_ranks < 2)
        return false;
    const double extent = (double)(survey->most.end + survey->most.negated_start);
    const double bytes = survey->sum.bytes, runs = survey->sum.runs;
    if (extent / MOST_SPREAD > bytes || bytes / MOST_OVERLAP > extent)
        return false;
    return bytes / runs < MANY_STRIPES * (double)survey->most.split_stripe ||
           (runs > survey->sum.active_ranks && bytes / runs < LONG_RUN &&
            survey->sum.extents > extent);
}

static int rank_of_aggregator(const struct exchange *exchange, int window)
{
    return (int)((int64_t)window * exchange->comm->size / exchange->aggregators);
}

static int64_t window_start(const struct exchange *exchange, int window)
{
    return exchange->round_start + window * exchange->window_size;
}

static bool is_within_bounds(const struct joint *joint, int rank, int window)
{
    const struct bounds bounds = joint->exchange->bounds[rank];
    return bounds.start < window_start(joint->exchange, window + 1) &&
           bounds.end > window_start(joint->exchange, window);
}

static struct share *share_of(struct exchange *exchange, int rank)
{
    return rank == exchange->comm->rank ? &exchange->mine[exchange->own_window]
                                        : &exchange->theirs[rank];
}

static void send(struct joint *joint, const void *data, int64_t bytes, int rank, int tag)
{
    struct exchange *exchange = joint->exchange;
    failure_note(&joint->failure,
                 p2p_isend(exchange->comm, TRAFFIC_SERVICE, data, bytes, predefined(MPI_BYTE), rank,
                           tag, &pending_add(&exchange->background)->request));
}

static struct pending *receive(struct joint *joint, void *data, int64_t bytes, int rank, int tag)
{
    // Replies come only once the aggregators have gone through all the stages of a round.
    struct pending *pending =
        pending_add(tag == TAG_FROM_AGGREGATOR ? &joint->exchange->background : &joint->awaited);
    failure_note(&joint->failure, p2p_irecv(joint->exchange->comm, TRAFFIC_SERVICE, data, bytes,
                                            predefined(MPI_BYTE), rank, tag, &pending->request));
    return pending;
}

static void free_shares(struct share *shares, int count)
{
    for (int i = 0; shares && i < count; i++)
        free(shares[i].list.room.bytes);
    free(shares);
}

static void free_exchange(struct exchange *exchange)
{
    cursor_end(&exchange->cursor);
    free_shares(exchange->mine, exchange->aggregators);
    free_shares(exchange->theirs, exchange->comm->size);
    free(exchange->bounds);
    free(exchange->background.room.bytes);
    free(exchange->their_data.bytes);
    free(exchange->image.bytes);
    free(exchange->spare.bytes);
    free(exchange->coverage.bits.bytes);
    free(exchange->covered.room.bytes);
    free(exchange);
}

static void begin_round(struct joint *joint);

static void end_round(struct joint *joint)
{
    struct exchange *exchange = joint->exchange;
    if (!access_writes(&joint->access) && !joint->failure.class) {
        int64_t got = 0;
        for (int window = 0; window < exchange->aggregators && !exchange->at_end_of_file;
             window++) {
            got += exchange->mine[window].received;
            exchange->at_end_of_file =
                exchange->mine[window].received < exchange->mine[window].list.bytes;
        }
        failure_note(&joint->failure, stream_consume(&joint->access.stream, got));
    }
    exchange->round_start = window_start(exchange, exchange->aggregators);
    joint->next = begin_round;
    if (exchange->round_start >= exchange->end) {
        free_exchange(exchange);
        joint->next = collective_conclude;
    }
}

// Room for as much of our window as any rank has asked for.
static struct image image_of_window(struct exchange *exchange)
{
    struct image image = {.start = INT64_MAX};
    for (int rank = 0; rank < exchange->comm->size; rank++) {
        const struct run_list *list = &share_of(exchange, rank)->list;
        if (list->length) {
            image.start = min64(image.start, run_list_start(list));
            image.end = max64(image.end, run_list_end(list));
        }
    }
    image.start = min64(image.start, image.end);
    image.bytes = room_reserve(&exchange->image, image.end - image.start);
    return image;
}

static int write_window(struct exchange *exchange, struct disk *disk)
{
    const struct image image = image_of_window(exchange);
    if (image.start == image.end)
        return MPI_SUCCESS;
    coverage_reset(&exchange->coverage, image);
    for (int rank = 0; rank < exchange->comm->size; rank++) {
        const struct share *share = share_of(exchange, rank);
        if (!share->list.length)
            continue;
        image_scatter(image, run_list_entries(&share->list), share->list.length, share->data);
        coverage_add(&exchange->coverage, &share->list);
    }
    coverage_pack(&exchange->coverage, image, &exchange->covered);
    const bool locks = disk_writes_need_lock(disk);
    if (locks)
        TRY(disk_lock(disk, image.start, image.end, true, false));
    const int error = disk_write(disk, &exchange->covered, image.bytes, &exchange->spare);
    return locks ? disk_unlock(disk, true, error) : error;
}

// A reply that is short tells of the end of the file.
static void read_window(struct joint *joint)
{
    struct exchange *exchange = joint->exchange;
    struct image image = image_of_window(exchange);
    const int error = disk_read_image(&joint->access.file->disk, &image);
    failure_note(&joint->failure, error);
    if (error)
        image.end = image.start;
    for (int rank = 0; rank < exchange->comm->size; rank++) {
        struct share *share = share_of(exchange, rank);
        if (!share->list.length)
            continue;
        share->received =
            image_gather(image, run_list_entries(&share->list), share->list.length, share->data);
        if (rank != exchange->comm->rank)
            send(joint, share->data, share->received, rank, TAG_FROM_AGGREGATOR);
    }
}

static void serve_window(struct joint *joint)
{
    WITHOUT_CALL_LOCK();
    struct exchange *exchange = joint->exchange;
    if (exchange->theirs && !access_writes(&joint->access))
        read_window(joint);
    else if (exchange->theirs && !joint->failure.class)
        failure_note(&joint->failure, write_window(exchange, &joint->access.file->disk));
    const struct pending_set empty = joint->awaited;
    joint->awaited = exchange->background;
    exchange->background = empty;
    joint->next = end_round;
}

static void receive_shares(struct joint *joint)
{
    struct exchange *exchange = joint->exchange;
    int64_t total = 0;
    for (int rank = 0; rank < exchange->comm->size; rank++)
        total += exchange->theirs[rank].heading.bytes;
    char *data = room_reserve(&exchange->their_data, total);
    for (int rank = 0; rank < exchange->comm->size; rank++) {
        struct share *share = &exchange->theirs[rank];
        share->list.length = share->heading.entries;
        if (!share->list.length)
            continue;
        const int64_t bytes = share->list.length * sizeof(struct runs);
        receive(joint, room_reserve(&share->list.room, bytes), bytes, rank, TAG_TO_AGGREGATOR);
        share->data = data;
        data += share->heading.bytes;
        if (access_writes(&joint->access))
            receive(joint, share->data, share->heading.bytes, rank, TAG_TO_AGGREGATOR);
    }
    joint->next = serve_window;
}

static void send_share(struct joint *joint, struct share *share, int rank)
{
    const struct run_list *list = &share->list;
    share->heading.entries = list->length;
    share->heading.bytes = list->bytes;
    send(joint, &share->heading, sizeof share->heading, rank, TAG_TO_AGGREGATOR);
    if (!list->length)
        return;
    send(joint, list->room.bytes, list->length * sizeof(struct runs), rank, TAG_TO_AGGREGATOR);
    if (access_writes(&joint->access))
        send(joint, share->data, list->bytes, rank, TAG_TO_AGGREGATOR);
    else
        receive(joint, share->data, list->bytes, rank, TAG_FROM_AGGREGATOR)->received =
            &share->received;
}

// Divides this round's stretch of our stream. A rank that is done, or has failed, has empty shares.
static void make_shares(struct joint *joint)
{
    struct exchange *exchange = joint->exchange;
    struct stream *stream = &joint->access.stream;
    int64_t total = 0;
    for (int window = 0; window < exchange->aggregators; window++) {
        struct run_list *list = &exchange->mine[window].list;
        cursor_take(&exchange->cursor, window_start(exchange, window + 1), list);
        total += list->bytes;
    }
    char *data = NULL;
    const bool goes_on = total && !joint->failure.class && !exchange->at_end_of_file;
    if (goes_on && access_writes(&joint->access))
        failure_note(&joint->failure, stream_produce(stream, total, &data));
    else if (goes_on)
        data = stream_make_room(stream, total);
    for (struct share *share = exchange->mine; share < exchange->mine + exchange->aggregators;
         share++) {
        share->received = 0;
        share->data = data;
        if (data)
            data += share->list.bytes;
        else
            run_list_clear(&share->list);
    }
}

static void begin_round(struct joint *joint)
{
    struct exchange *exchange = joint->exchange;
    const int self = exchange->comm->rank;
    make_shares(joint);
    for (int window = 0; window < exchange->aggregators; window++)
        if (window != exchange->own_window && is_within_bounds(joint, self, window))
            send_share(joint, &exchange->mine[window], rank_of_aggregator(exchange, window));
    for (int rank = 0; exchange->theirs && rank < exchange->comm->size; rank++) {
        struct share *share = &exchange->theirs[rank];
        share->heading.entries = share->heading.bytes = 0;
        if (rank != self && is_within_bounds(joint, rank, exchange->own_window))
            receive(joint, &share->heading, sizeof share->heading, rank, TAG_TO_AGGREGATOR);
    }
    joint->next = exchange->theirs ? receive_shares : serve_window;
}

void exchange_begin(struct joint *joint)
{
    const struct access *access = &joint->access;
    struct comm *comm = access->file->comm;
    const struct survey *all = &joint->survey;
    const int64_t start = -all->most.negated_start, window_size = all->most.window_size;
    struct exchange *exchange = joint->exchange = allocate_or_die(sizeof *exchange);
    *exchange =
        (struct exchange){.comm = comm,
                          .round_start = start - start % window_size,
                          .end = all->most.end,
                          .window_size = window_size,
                          .aggregators = (int)all->most.aggregators,
                          .bounds = allocate_or_die(comm->size * sizeof(struct bounds)),
                          .own_window = -1,
                          .mine = allocate_or_die(all->most.aggregators * sizeof(struct share))};
    for (int window = 0; window < exchange->aggregators; window++)
        if (rank_of_aggregator(exchange, window) == comm->rank)
            exchange->own_window = window;
    if (exchange->own_window >= 0)
        exchange->theirs = allocate_or_die(comm->size * sizeof(struct share));
    cursor_start(&exchange->cursor, &access->file->view, access->skipped, access->stream.bytes);
    counter_add(file_exchanges, 1);
    struct datatype *byte = predefined(MPI_BYTE);
    failure_note(&joint->failure,
                 lu_allgather(&joint->bounds, sizeof joint->bounds, byte, exchange->bounds,
                              sizeof joint->bounds, byte, comm, joint_awaits(joint)));
    joint->next = begin_round;
}
