// Broadcast, allgather and alltoall through a board.
#include "coll/cell.h"
#include "coll/slot.h"
#include "coll/staged.h"

enum { LEAST_PIECE = 16 << 10 };

// Several pieces, so that the root can fill one stage while the others empty the one before.
static int64_t piece_bytes(const struct board *board, int64_t total)
{
    return min64(board->is_crowded ? total : max64(total / 4, LEAST_PIECE), board->stage_bytes);
}

static void bcast_from_here(struct board *board, const struct span *span)
{
    const int64_t piece = piece_bytes(board, span->bytes);
    int64_t done = 0;
    do {
        const int64_t left = span->bytes - done;
        span_read(span, done, slot_open(board, left), min64(piece, left));
        slots_meet(board, NULL);
        done += piece;
    } while (done < span->bytes);
}

// It follows the root's count, and so stays in step even if its own is wrong.
static int bcast_to_here(struct board *board, const struct span *span, int root)
{
    int64_t done = 0, total;
    do {
        slot_open(board, 0);
        slots_meet(board, NULL);
        const int64_t left = slot_of(board, root)->bytes;
        total = done + left;
        const int64_t piece = min64(piece_bytes(board, total), left);
        if (done < span->bytes)
            span_write(span, done, slot_data(board, root, left), min64(piece, span->bytes - done));
        done += piece;
    } while (done < total);
    return total > span->bytes ? block_too_long(total, span->bytes, root) : MPI_SUCCESS;
}

int staged_bcast(struct board *board, struct block data, int root)
{
    const struct span span = block_span(data);
    if (board->rank != root)
        return bcast_to_here(board, &span, root);
    bcast_from_here(board, &span);
    return MPI_SUCCESS;
}

// Takes the next piece of a peer's block, of which it has `left` bytes still to send.
static always_inline int take_piece(struct block to, int64_t done, const char *data, int64_t left,
                                    int64_t piece, int peer)
{
    const struct span span = block_span(to);
    if (unlikely(left && done + left > span.bytes))
        return block_too_long(done + left, span.bytes, peer);
    span_write(&span, done, data, min64(left, piece));
    return MPI_SUCCESS;
}

static always_inline int keep_own(struct block to, struct block from, int rank)
{
    return to.start == from.start && to.type == from.type ? MPI_SUCCESS
                                                          : block_copy(to, from, rank);
}

static int first_error(int error, int later)
{
    return unlikely(error) ? error : later;
}

int staged_allgather(struct board *board, struct block own, const struct blocks *all)
{
    const struct span span = block_span(own);
    const int64_t piece = board->stage_bytes;
    int error = keep_own(block_of(all, board->rank), own, board->rank);
    for (int64_t done = 0, most_left = piece + 1; most_left > piece; done += piece) {
        most_left = max64(span.bytes - done, 0);
        span_read(&span, done, slot_open(board, most_left), min64(most_left, piece));
        slots_meet(board, NULL);
        for_each_other (board, peer) {
            const int64_t left = slot_of(board, peer)->bytes;
            most_left = max64(most_left, left);
            error = first_error(error, take_piece(block_of(all, peer), done,
                                                  slot_data(board, peer, left), left, piece, peer));
        }
    }
    return error;
}

static always_inline void post_pieces(const struct board *board, const struct blocks *send,
                                      int64_t done, bool more)
{
    for_each_other (board, peer) {
        const struct span span = block_span(block_of(send, peer));
        const int64_t left = max64(span.bytes - done, 0);
        struct head *cell = cell_to(board, peer);
        span_read(&span, done, cell_data(cell, left), min64(left, board->cell_bytes));
        cell_post(board, cell, left, more);
    }
}

// Rounds go on for as long as any rank has more to send.
int staged_exchange(struct board *board, const struct blocks *send, const struct blocks *receive)
{
    const int64_t piece = board->cell_bytes, largest = blocks_largest(send, board->size);
    int error = MPI_SUCCESS;
    bool more = true;
    for (int64_t done = 0; more; done += piece) {
        more = largest - done > piece;
        post_pieces(board, send, done, more);
        if (!done)
            error =
                keep_own(block_of(receive, board->rank), block_of(send, board->rank), board->rank);
        cells_await(board, largest);
        for_each_other (board, peer) {
            struct head *cell = cell_from(board, peer);
            more |= cell->more;
            error = first_error(error,
                                take_piece(block_of(receive, peer), done,
                                           cell_data(cell, cell->bytes), cell->bytes, piece, peer));
        }
    }
    return error;
}
