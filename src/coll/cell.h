// A board's cells. In each round every rank posts to every other, and then waits for all of them.
//
// Two ranks have two cells, and swap them after each round. So each writes where it has just read,
// to lines that are in its own cache, and a line never travels between cores without data.
#pragma once

#include "coll/board.h"

static inline struct head *cell_at(const struct board *board, int from, int to, uint32_t round)
{
    const int64_t place =
        round & 1 ? (int64_t)from * board->size + to : (int64_t)to * board->size + from;
    return (struct head *)(board->cells + place * (board->cell_bytes + sizeof(struct head)));
}

// For the coming round.
static inline struct head *cell_to(const struct board *board, int peer)
{
    return cell_at(board, board->rank, peer, board->cell_round + 1);
}

// Of the last round. It is the same cell, so read it before writing the next.
static inline struct head *cell_from(const struct board *board, int peer)
{
    return cell_to(board, peer);
}

// Longer data starts in the very next line, which processors fetch unasked.
static inline char *cell_data(struct head *cell, int64_t bytes)
{
    return bytes <= HEAD_BYTES ? cell->data : (char *)cell + CACHE_LINE;
}

static inline void cell_post(const struct board *board, struct head *cell, int64_t bytes, bool more)
{
    cell->bytes = bytes;
    cell->more = more;
    store_release(&cell->round, board->cell_round + 1); // pairs with all_have_posted
}

// Ends the round. The number is only a guess at what each peer posts.
void cells_await(struct board *board, int64_t likely_bytes);

// A round with no data.
void cells_meet(struct board *board);
