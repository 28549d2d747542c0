// Open MPI's handles and status. A handle is a pointer, and a predefined one points to an exported
// object. A program may have its own copy of that, so the object itself says what it stands for.
#pragma once

#include "api/abi/handle.h"
#include "peers/openmpi/constants.h"

typedef void *peer_handle;

struct peer_status {
    int source, tag, error, cancelled;
    int64_t bytes;
} __attribute__((packed, aligned(4))); // as in Fortran

static inline int64_t peer_status_bytes(const struct peer_status *status)
{
    return status->bytes;
}

static inline bool peer_status_cancelled(const struct peer_status *status)
{
    return status->cancelled;
}

static inline void peer_status_fill(struct peer_status *status, int64_t bytes, bool cancelled)
{
    status->bytes = bytes;
    status->cancelled = cancelled;
}

enum { STANDS_IN = 1, STANDARD_HANDLES = 0x300 };

struct stand_in {
    uintptr_t mark; // STANDS_IN, where our own objects have their class
    uintptr_t standard;
};

extern const peer_handle peer_of_standard[STANDARD_HANDLES];

static always_inline void *peer_handle_in(peer_handle handle, void *null,
                                          struct object_class *class)
{
    const struct stand_in *object = handle;
    if (unlikely((uintptr_t)handle < PREDEFINED_HANDLES))
        return NULL;
    return object->mark == STANDS_IN ? (void *)object->standard : handle;
}

static always_inline peer_handle peer_handle_out(void *standard, void *null,
                                                 const struct object_class *class)
{
    return (uintptr_t)standard < STANDARD_HANDLES ? peer_of_standard[(uintptr_t)standard]
                                                  : standard;
}

static always_inline peer_handle peer_null(void *null)
{
    return peer_of_standard[(uintptr_t)null];
}

// As handle_to_object and object_to_handle, for the peer's handles.
static always_inline void *peer_to_object(peer_handle handle, void *null,
                                          struct object_class *class)
{
    const struct stand_in *given = handle;
    if (unlikely((uintptr_t)handle < PREDEFINED_HANDLES))
        return NULL;
    if (given->mark == (uintptr_t) class)
        return handle;
    struct object *object = given->mark == STANDS_IN ? predefined((void *)given->standard) : NULL;
    return object && object->class == class ? object : NULL;
}

static always_inline peer_handle peer_from_object(void *object, void *null,
                                                  const struct object_class *class)
{
    if (!object)
        return peer_null(null);
    return object_is_predefined(object) ? peer_of_standard[-((struct object *)object)->index]
                                        : object;
}

#define peer_file_in peer_handle_in
#define peer_file_out peer_handle_out
