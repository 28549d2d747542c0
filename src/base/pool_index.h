// From a slot's number to its address, for those that cannot afford to call pool_at.
#pragma once

#include "base/pool.h"

static inline int pool_chunk_of(unsigned index)
{
    return 31 ^ __builtin_clz(index / POOL_FIRST_CHUNK + 1);
}

static inline struct pool_slot *pool_slot_at(const struct pool *pool, unsigned index)
{
    const int chunk = pool_chunk_of(index);
    const unsigned before = ((unsigned)POOL_FIRST_CHUNK << chunk) - POOL_FIRST_CHUNK;
    return (struct pool_slot *)(pool->chunks[chunk] + (index - before) * pool->slot_size);
}

static inline bool pool_has_slot(const struct pool *pool, unsigned index)
{
    return index < (unsigned)load_acquire(&pool->made); // pairs with the release in make_slot
}
