// Handles of the standard ABI: a small number if predefined, and otherwise the object's address.
#pragma once

#include "object/callback.h"
#include "object/object.h"

// Returns NULL for the null handle, a freed object, or an object of another class.
static inline void *handle_to_object(void *handle, const struct object_class *class)
{
    struct object *object = (uintptr_t)handle < PREDEFINED_HANDLES ? predefined(handle) : handle;
    return object && object->class == class ? object : NULL;
}

static inline void *object_to_handle(void *memory, void *null_handle)
{
    const struct object *object = memory;
    if (!object)
        return null_handle;
    return object_is_predefined(object) ? (void *)(uintptr_t)-object->index : memory;
}

// Faster forms of those two, for a class that has no predefined objects.
static inline void *address_to_object(void *handle, const struct object_class *class)
{
    struct object *object = handle;
    return likely((uintptr_t)handle >= PREDEFINED_HANDLES) && likely(object->class == class)
               ? object
               : NULL;
}

static inline void *object_to_address(void *object, void *null_handle)
{
    return likely(object) ? object : null_handle;
}

static inline int handle_to_int(const void *handle)
{
    if ((uintptr_t)handle < PREDEFINED_HANDLES)
        return (int)(uintptr_t)handle;
    return PREDEFINED_HANDLES + ((const struct object *)handle)->index;
}

static inline void *int_to_handle(int number, struct object_class *class)
{
    if (number >= PREDEFINED_HANDLES)
        return pool_at(&class->pool, number - PREDEFINED_HANDLES);
    return number > 0 ? (void *)(uintptr_t)number : NULL;
}

extern const struct caller c_caller;
// The callback uses c_caller, unless the current Fortran call has marked `function` as a procedure.
struct callback callback_of(void (*function)(void), bool large);
