// MPICH's handles and status. A handle is an int: two bits for how it is stored, four for its kind,
// and 26 for an index. File handles are pointers. Private to this folder.
#pragma once

#include "api/abi/handle.h"
#include "base/pool.h"
#include "peers/mpich/constants.h"

typedef uint32_t peer_handle;

struct peer_status {
    uint32_t bytes_low, bytes_high_and_cancelled;
    int source, tag, error;
};

static inline int64_t peer_status_bytes(const struct peer_status *status)
{
    return (int64_t)(status->bytes_high_and_cancelled >> 1) << 32 | status->bytes_low;
}

static inline bool peer_status_cancelled(const struct peer_status *status)
{
    return status->bytes_high_and_cancelled & 1;
}

static inline void peer_status_fill(struct peer_status *status, int64_t bytes, bool cancelled)
{
    status->bytes_low = (uint32_t)bytes;
    status->bytes_high_and_cancelled = (uint32_t)(bytes >> 32) << 1 | cancelled;
}

#define OUR_OBJECT UINT32_C(0xc0000000) // marks our objects; no predefined handle has both bits
enum { INDEX_BITS = 26, STANDARD_HANDLES = 0x300, PREDEFINED_KEYS = 1 << 13 };

// A small key that is unique to each predefined handle, except the null request and null message.
#define PREDEFINED_KEY(handle) ((handle) >> INDEX_BITS << 7 | ((handle)&0x7f))

extern const peer_handle peer_of_standard[STANDARD_HANDLES];
extern uint16_t standard_of_key[PREDEFINED_KEYS];

// MPICH's form of a standard null handle. It folds to a constant if `null` is one.
static always_inline peer_handle peer_null(void *null)
{
    static const peer_handle nulls[STANDARD_HANDLES / 8] = {PEER_NULLS};
    return nulls[(uintptr_t)null / 8];
}

// Returns the standard handle, or NULL if `handle` is not a valid handle of that kind.
static always_inline void *peer_handle_in(peer_handle handle, void *null,
                                          struct object_class *class)
{
    const uint32_t index = handle ^ (OUR_OBJECT | peer_null(null));
    if (index < 1U << INDEX_BITS)
        return pool_at(&class->pool, (int)index);
    if (handle == peer_null(null))
        return null;
    const uintptr_t standard = standard_of_key[PREDEFINED_KEY(handle)];
    return likely(peer_of_standard[standard] == handle) ? (void *)standard : NULL;
}

_Noreturn void peer_too_many(const struct object_class *class) rarely_called;

static always_inline peer_handle peer_handle_out(void *standard, void *null,
                                                 const struct object_class *class)
{
    if ((uintptr_t)standard < STANDARD_HANDLES)
        return standard ? peer_of_standard[(uintptr_t)standard] : 0;
    const uint32_t index = ((const struct object *)standard)->index;
    if (unlikely(index >> INDEX_BITS))
        peer_too_many(class);
    return OUR_OBJECT | peer_null(null) | index;
}

// Caches for the lookups that every message needs. Predefined datatypes and pool slots never move.
enum { DATATYPE_KEYS = 0x80, CACHED_REQUESTS = 1 << 12 };

extern struct known_datatype {
    peer_handle handle;
    void *object;
} known_datatypes[DATATYPE_KEYS];
extern struct object *_Atomic known_requests[CACHED_REQUESTS];

void *peer_find_object(peer_handle handle, void *null, struct object_class *class) rarely_called;

// The equivalents of handle_to_object and object_to_handle for MPICH's handles.
static always_inline void *peer_to_object(peer_handle handle, void *null,
                                          struct object_class *class)
{
    const uint32_t index = handle ^ (OUR_OBJECT | peer_null(null));
    struct object *object = NULL;
    if (null == MPI_DATATYPE_NULL &&
        likely(known_datatypes[handle % DATATYPE_KEYS].handle == handle))
        return known_datatypes[handle % DATATYPE_KEYS].object;
    if (null == MPI_COMM_NULL && likely(handle == PEER_COMM_WORLD))
        object = predefined(MPI_COMM_WORLD);
    else if (null == MPI_REQUEST_NULL && likely(index < CACHED_REQUESTS))
        object = load_relaxed(&known_requests[index]);
    else if (handle == peer_null(null))
        return NULL;
    else if (pool_has_slot(&class->pool, index) && index < 1U << INDEX_BITS)
        object = (struct object *)pool_slot_at(&class->pool, index);
    return likely(object && object->class == class) ? object
                                                    : peer_find_object(handle, null, class);
}

static always_inline peer_handle peer_from_object(void *memory, void *null,
                                                  const struct object_class *class)
{
    const struct object *object = memory;
    if (!object)
        return peer_null(null);
    if (likely((uint32_t)object->index < 1U << INDEX_BITS))
        return OUR_OBJECT | peer_null(null) | (uint32_t)object->index;
    return peer_handle_out(object_to_handle(memory, null), null, class);
}

static inline void *peer_file_in(void *file, void *null, struct object_class *class)
{
    return file ? file : null;
}

static inline void *peer_file_out(void *standard, void *null, const struct object_class *class)
{
    return standard == null ? NULL : standard;
}
