// A pool: an allocator of numbered slots of one size. Its memory is never freed or put to another
// use, so a stale pointer to a slot is still safe to read.
#pragma once

#include "base/lock.h"

// Every slot starts with these bytes. The pool sets `index` once, and uses `next_free` only while
// the slot is free. It never touches the first two fields, which overlay those of struct object.
struct pool_slot {
    void *owner_word;
    int owner_int;
    int index;
    struct pool_slot *next_free;
};

enum { POOL_FIRST_CHUNK = 16, POOL_CHUNKS = 26, POOL_CACHE_LIMIT = 256 };

struct pool {
    size_t slot_size;
    bool for_any_thread; // threads may use it at once, whatever MPI's thread level
    struct lock lock;
    struct pool_slot *first_free;
    _Atomic int made;          // slots handed out at least once
    _Atomic int taken;         // slots in use or in a thread's cache
    char *chunks[POOL_CHUNKS]; // each twice the size of the one before
};

#define POOL_INIT(type)                                    \
    {                                                      \
        .slot_size = sizeof(type), .lock = LOCK_INIT(pool) \
    }

// The memory of all pools together.
extern _Atomic int64_t pool_bytes;

// NULL when out of memory. A slot is zeroed only the first time that it is taken.
void *pool_take(struct pool *pool);
void pool_give(struct pool *pool, void *slot);
// The slot that holds the address, or NULL.
void *pool_find(struct pool *pool, const void *address);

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

// NULL if there never was such a slot.
static inline void *pool_at(const struct pool *pool, int index)
{
    return pool_has_slot(pool, index) ? pool_slot_at(pool, index) : NULL;
}

static inline void *pool_cache_take(struct pool_cache *cache)
{
    struct pool_slot *slot = cache->first;
    assert(slot);
    cache->first = slot->next_free;
    add_relaxed(&cache->count, -1);
    return slot;
}

static inline void *pool_take_cached(struct pool *pool, struct pool_cache *cache)
{
    return likely(cache->first) ? pool_cache_take(cache) : pool_take(pool);
}

static inline void pool_give_cached(struct pool *pool, struct pool_cache *cache, void *memory)
{
    struct pool_slot *slot = memory;
    if (unlikely(load_relaxed(&cache->count) == POOL_CACHE_LIMIT)) {
        pool_give(pool, slot);
        return;
    }
    slot->next_free = cache->first;
    cache->first = slot;
    add_relaxed(&cache->count, 1);
}
