// Open MPI's handles and status. A handle is a pointer, and a predefined one points to an exported
// object. A copy relocation may move that object into the program, so the object holds its standard
// handle. Private to this folder.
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

enum { IS_PREDEFINED = 1, STANDARD_HANDLES = 0x300 };

struct predefined_object {
    uintptr_t mark; // IS_PREDEFINED; a real object has its class pointer here
    uintptr_t standard;
};

extern const peer_handle peer_of_standard[STANDARD_HANDLES];

static always_inline void *peer_handle_in(peer_handle handle, void *null,
                                          struct object_class *class)
{
    const struct predefined_object *object = handle;
    if (unlikely((uintptr_t)handle < PREDEFINED_HANDLES))
        return NULL;
    return object->mark == IS_PREDEFINED ? (void *)object->standard : handle;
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

// The equivalents of handle_to_object and object_to_handle for Open MPI's handles.
static always_inline void *peer_to_object(peer_handle handle, void *null,
                                          struct object_class *class)
{
    const struct predefined_object *given = handle;
    if (unlikely((uintptr_t)handle < PREDEFINED_HANDLES))
        return NULL;
    if (given->mark == (uintptr_t) class)
        return handle;
    struct object *object =
        given->mark == IS_PREDEFINED ? predefined((void *)given->standard) : NULL;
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
