// Broadcast, allgather and alltoall through a shared area.
#include "coll/cell.h"
#include "coll/shared.h"
#include "coll/slot.h"

enum { LEAST_PIECE = 16 << 10 };

// A broadcast goes in pieces, so that the root fills one staging buffer while the others read the
// other one. That gains nothing on an oversubscribed host.
static int64_t piece_bytes(const struct shared_area *area, int64_t total)
{
    return min64(area->is_oversubscribed ? total : max64(total / 4, LEAST_PIECE),
                 area->stage_bytes);
}

static int bcast_send(struct shared_area *area, const struct span *span)
{
    const int64_t piece = piece_bytes(area, span->bytes);
    int64_t done = 0;
    do {
        const int64_t left = span->bytes - done;
        span_read(span, done, slot_open(area, left), min64(piece, left));
        TRY(slots_barrier(area, NULL));
        done += piece;
    } while (done < span->bytes);
    return MPI_SUCCESS;
}

// Uses the size that the root posts, so the rounds match even if this rank's count is wrong.
static int bcast_receive(struct shared_area *area, const struct span *span, int root)
{
    int64_t done = 0, total;
    do {
        slot_open(area, 0);
        TRY(slots_barrier(area, NULL));
        const int64_t left = slot_of(area, root)->bytes;
        total = done + left;
        const int64_t piece = min64(piece_bytes(area, total), left);
        if (done < span->bytes)
            span_write(span, done, slot_data(area, root, left), min64(piece, span->bytes - done));
        done += piece;
    } while (done < total);
    return total > span->bytes ? block_too_long(total, span->bytes, root) : MPI_SUCCESS;
}

int shared_bcast(struct shared_area *area, struct block data, int root)
{
    const struct span span = block_span(data);
    return area->rank == root ? bcast_send(area, &span) : bcast_receive(area, &span, root);
}

// Copies the next piece of a peer's block. `left` counts this piece and the peer's later ones.
static always_inline int take_piece(struct block to, int64_t done, const char *data, int64_t left,
                                    int64_t piece, int peer)
{
    const struct span span = block_span(to);
    if (unlikely(left && done + left > span.bytes))
        return block_too_long(done + left, span.bytes, peer);
    span_write(&span, done, data, min64(left, piece));
    return MPI_SUCCESS;
}

static always_inline int copy_own(struct block to, struct block from, int rank)
{
    return to.start == from.start && to.type == from.type ? MPI_SUCCESS
                                                          : block_copy(to, from, rank);
}

static int first_error(int error, int later)
{
    return unlikely(error) ? error : later;
}

int shared_allgather(struct shared_area *area, struct block own, const struct blocks *all)
{
    const struct span span = block_span(own);
    const int64_t piece = area->stage_bytes;
    int error = copy_own(block_of(all, area->rank), own, area->rank);
    for (int64_t done = 0, most_left = piece + 1; most_left > piece; done += piece) {
        most_left = max64(span.bytes - done, 0);
        span_read(&span, done, slot_open(area, most_left), min64(most_left, piece));
        TRY(slots_barrier(area, NULL));
        for_each_other (area, peer) {
            const int64_t left = slot_of(area, peer)->bytes;
            most_left = max64(most_left, left);
            error = first_error(error, take_piece(block_of(all, peer), done,
                                                  slot_data(area, peer, left), left, piece, peer));
        }
    }
    return error;
}

static always_inline void post_pieces(const struct shared_area *area, const struct blocks *send,
                                      int64_t done, bool more)
{
    for_each_other (area, peer) {
        const struct span span = block_span(block_of(send, peer));
        const int64_t left = max64(span.bytes - done, 0);
        struct post_header *cell = cell_to(area, peer);
        span_read(&span, done, cell_data(cell, left), min64(left, area->cell_bytes));
        cell_post(area, cell, left, more);
    }
}

// Rounds go on for as long as any rank has more to send.
int shared_exchange(struct shared_area *area, const struct blocks *send,
                    const struct blocks *receive)
{
    const int64_t piece = area->cell_bytes, largest = blocks_largest(send, area->size);
    int error = MPI_SUCCESS;
    bool more = true;
    for (int64_t done = 0; more; done += piece) {
        more = largest - done > piece;
        post_pieces(area, send, done, more);
        if (!done)
            error = copy_own(block_of(receive, area->rank), block_of(send, area->rank), area->rank);
        TRY(cells_await(area, largest));
        for_each_other (area, peer) {
            struct post_header *cell = cell_from(area, peer);
            more |= cell->more;
            error = first_error(error,
                                take_piece(block_of(receive, peer), done,
                                           cell_data(cell, cell->bytes), cell->bytes, piece, peer));
        }
    }
    return error;
}
