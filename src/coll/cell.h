// The cells of a shared area. In each round every rank posts to a cell for each other rank, and
// then waits until all others have posted. Private to this folder.
//
// Each pair of ranks has two cells, and swaps them after each round. A rank therefore writes to the
// cache lines that it has just read, and no line moves between cores without carrying data.
#pragma once

#include "coll/shared_area.h"

static inline struct post_header *cell_at(const struct shared_area *area, int from, int to,
                                          uint32_t round)
{
    const int64_t place =
        round & 1 ? (int64_t)from * area->size + to : (int64_t)to * area->size + from;
    return (struct post_header *)(area->cells +
                                  place * (area->cell_bytes + sizeof(struct post_header)));
}

// The cell that this rank writes for `peer` in the coming round.
static inline struct post_header *cell_to(const struct shared_area *area, int peer)
{
    return cell_at(area, area->rank, peer, area->cell_round + 1);
}

// The cell that `peer` wrote in the last round. It is also cell_to, so read it before writing.
static inline struct post_header *cell_from(const struct shared_area *area, int peer)
{
    return cell_to(area, peer);
}

// Data that does not fit in the header starts in the next cache line, which the processor
// prefetches with the header's.
static inline char *cell_data(struct post_header *cell, int64_t bytes)
{
    return bytes <= INLINE_BYTES ? cell->data : (char *)cell + CACHE_LINE;
}

static inline void cell_post(const struct shared_area *area, struct post_header *cell,
                             int64_t bytes, bool more)
{
    assert(load_relaxed(&cell->round) != area->cell_round + 1); // one post in each round
    cell->bytes = bytes;
    cell->more = more;
    remote_order_notify();
    store_release(&cell->round, area->cell_round + 1); // pairs with all_have_posted
}

// Waits until all ranks have posted, which ends the round. `likely_bytes` only guides prefetching.
int cells_await(struct shared_area *area, int64_t likely_bytes);

// A round with no data.
int cells_barrier(struct shared_area *area);
