// Numbered slots of one size. Memory is never given back or put to another use, so a stale
// pointer to a slot is still safe to inspect.
#pragma once

#include "base/lock.h"

// Every slot starts with these bytes. The pool sets `index` once, and uses `next_free` only while
// the slot is free.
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

// What all pools have set aside.
extern _Atomic int64_t pool_bytes;

// NULL when out of memory. Only a slot's first use finds it zeroed.
void *pool_take(struct pool *pool);
void pool_give(struct pool *pool, void *slot);
// NULL if there never was such a slot.
void *pool_at(struct pool *pool, int index);
// The slot that holds the address, or NULL.
void *pool_find(struct pool *pool, const void *address);

// The cache is not empty.
static inline void *pool_cache_take(struct pool_cache *cache)
{
    struct pool_slot *slot = cache->first;
    cache->first = slot->next_free;
    cache->count--;
    return slot;
}

static inline void *pool_take_cached(struct pool *pool, struct pool_cache *cache)
{
    return likely(cache->first) ? pool_cache_take(cache) : pool_take(pool);
}

static inline void pool_give_cached(struct pool *pool, struct pool_cache *cache, void *memory)
{
    struct pool_slot *slot = memory;
    if (unlikely(cache->count == POOL_CACHE_LIMIT)) {
        pool_give(pool, slot);
        return;
    }
    slot->next_free = cache->first;
    cache->first = slot;
    cache->count++;
}
