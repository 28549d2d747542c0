// A pool allocates its slots in chunks, each twice the size of the one before.
#include "base/pool.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>

_Atomic int64_t pool_bytes;

static struct pool_slot *make_slot(struct pool *pool)
{
    const int index = load_relaxed(&pool->made);
    const int chunk = pool_chunk_of(index);
    if (chunk == POOL_CHUNKS)
        return NULL;
    if (!pool->chunks[chunk]) {
        const size_t bytes = ((size_t)POOL_FIRST_CHUNK << chunk) * pool->slot_size;
        pool->chunks[chunk] = calloc(1, bytes);
        if (!pool->chunks[chunk])
            return NULL;
        atomic_fetch_add(&pool_bytes, (int64_t)bytes);
    }
    struct pool_slot *slot = pool_slot_at(pool, index);
    slot->index = index;
    store_release(&pool->made, index + 1); // pairs with the acquire in pool_has_slot
    return slot;
}

static void lock_pool(struct pool *pool)
{
    if (pool->for_any_thread)
        lock_acquire_always(&pool->lock);
    else
        lock_acquire(&pool->lock);
}

static void unlock_pool(struct pool *pool)
{
    if (pool->for_any_thread)
        lock_release_always(&pool->lock);
    else
        lock_release(&pool->lock);
}

void *pool_take(struct pool *pool)
{
    lock_pool(pool);
    struct pool_slot *slot = pool->first_free;
    if (slot) {
        pool->first_free = slot->next_free;
        ASAN_UNPOISON_MEMORY_REGION(slot + 1, pool->slot_size - sizeof *slot);
    } else {
        slot = make_slot(pool);
    }
    add_relaxed(&pool->taken, slot != NULL);
    unlock_pool(pool);
    return slot;
}

void pool_give(struct pool *pool, void *memory)
{
    struct pool_slot *slot = memory;
    ASAN_POISON_MEMORY_REGION(slot + 1, pool->slot_size - sizeof *slot);
    lock_pool(pool);
    assert(load_relaxed(&pool->taken) > 0);
    slot->next_free = pool->first_free;
    pool->first_free = slot;
    add_relaxed(&pool->taken, -1);
    unlock_pool(pool);
}

void *pool_find(struct pool *pool, const void *address)
{
    const int64_t made = load_acquire(&pool->made); // pairs with the release in make_slot
    for (int64_t first = 0; first < made; first = 2 * first + POOL_FIRST_CHUNK) {
        const uintptr_t slot =
            ((uintptr_t)address - (uintptr_t)pool_slot_at(pool, (int)first)) / pool->slot_size;
        if (slot < (uintptr_t)min64(first + POOL_FIRST_CHUNK, made - first))
            return pool_slot_at(pool, (int)(first + slot));
    }
    return NULL;
}
