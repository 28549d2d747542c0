// Broadcast, allgather and alltoall through a board.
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
        span_read(span, done, board_open(board, left), min64(piece, left));
        board_meet(board);
        done += piece;
    } while (done < span->bytes);
}

// It follows the root's count, and so stays in step even if its own is wrong.
static int bcast_to_here(struct board *board, const struct span *span, int root)
{
    int64_t done = 0, total;
    do {
        board_open(board, 0);
        board_meet(board);
        const int64_t left = board_slot(board, root)->bytes;
        total = done + left;
        const int64_t piece = min64(piece_bytes(board, total), left);
        if (done < span->bytes)
            span_write(span, done, board_data(board, root, left), min64(piece, span->bytes - done));
        done += piece;
    } while (done < total);
    return total > span->bytes ? block_too_long(total, span->bytes, root) : MPI_SUCCESS;
}

int staged_bcast(struct board *board, struct block data, int root)
{
    const struct span span = block_span(data);
    if (board->comm->rank != root)
        return bcast_to_here(board, &span, root);
    bcast_from_here(board, &span);
    return MPI_SUCCESS;
}

// Takes one of the equal parts of what each other rank has posted. Starting from the next rank
// spreads the readers over the stages.
static always_inline int collect(const struct board *board, const struct blocks *blocks, int part,
                                 int parts)
{
    const int size = board->comm->size;
    int error = MPI_SUCCESS;
    for (int turn = 1, rank = board->comm->rank; turn < size; turn++) {
        rank = rank + 1 == size ? 0 : rank + 1;
        const int64_t posted = board_slot(board, rank)->bytes;
        const struct span span = block_span(block_of(blocks, rank));
        const int64_t sent = likely(posted == span.bytes * parts) ? span.bytes : posted / parts;
        if (unlikely(sent > span.bytes || posted > board->stage_bytes))
            error = block_too_long(sent, span.bytes, rank);
        else
            span_write(&span, 0, board_data(board, rank, posted) + part * sent, sent);
    }
    return error;
}

static int keep_own(struct block to, struct block from, int rank)
{
    return to.start == from.start && to.type == from.type ? MPI_SUCCESS
                                                          : block_copy(to, from, rank);
}

int staged_allgather(struct board *board, struct block own, const struct blocks *all)
{
    const int rank = board->comm->rank;
    const struct span span = block_span(own);
    span_read(&span, 0, board_open(board, span.bytes), min64(span.bytes, board->stage_bytes));
    board_meet(board);
    const int error = collect(board, all, 0, 1);
    TRY(keep_own(block_of(all, rank), own, rank));
    return error;
}

int staged_alltoall(struct board *board, const struct blocks *send, const struct blocks *receive)
{
    const int size = board->comm->size, rank = board->comm->rank;
    const struct span span = span_of(send->buffer, send->count * size, send->type);
    const int64_t each = send->count * send->type->size, next = (rank + 1) * each;
    char *stage = board_open(board, span.bytes);
    if (likely(span.bytes <= board->stage_bytes)) {
        span_read(&span, 0, stage, rank * each);
        span_read(&span, next, stage + next, span.bytes - next);
    }
    board_meet(board);
    const int error = collect(board, receive, rank, size);
    TRY(keep_own(block_of(receive, rank), block_of(send, rank), rank));
    return error;
}
