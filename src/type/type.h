// Datatypes, as the layers above see them.
#pragma once

#include "object/object.h"

struct datatype {
    struct object object;
    int64_t size; // bytes of data in one item
    int64_t lb, extent;
    int64_t true_lb, true_extent;
    bool committed;
    bool contiguous; // one item is one run of bytes, in order, from true_lb
    bool dense;      // and so is any number of items
};

extern struct object_class datatype_class;

// A NULL buffer is MPI_BOTTOM, which only a datatype of absolute addresses can use.
static inline bool type_accepts_buffer(const struct datatype *type, const void *buffer,
                                       int64_t count)
{
    if (likely((uintptr_t)buffer > (uintptr_t)MPI_IN_PLACE))
        return true;
    return !count || !type->size || (!buffer && type->true_lb != 0);
}

// Whether so many items are one run of bytes, which starts at type_start.
static inline bool type_is_one_run(const struct datatype *type, int64_t count)
{
    return likely(type->dense) || (type->contiguous && count <= 1);
}

// By integers, since the buffer may be MPI_BOTTOM.
static inline void *type_start(const struct datatype *type, const void *buffer)
{
    return (void *)((uintptr_t)buffer + type->true_lb);
}

// These move any range of bytes of the packed form of an array of items. They keep no state
// between calls, take no lock and cannot fail.
void type_pack(const struct datatype *type, const void *buffer, int64_t offset, void *packed,
               int64_t bytes);
void type_unpack(const struct datatype *type, void *buffer, int64_t offset, const void *packed,
                 int64_t bytes);

// Copies the first bytes of the packed form, from one layout to another.
void type_copy(void *to, const struct datatype *to_type, const void *from,
               const struct datatype *from_type, int64_t bytes);
