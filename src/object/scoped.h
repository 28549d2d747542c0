// Variables that release what they point to when their block ends, however it ends.
#pragma once

#include "common/scoped.h"
#include "object/object.h"

// For a pointer that holds a reference to an object, or NULL.
#define scoped_object __attribute__((cleanup(scoped_release)))

static inline void scoped_release(void *variable)
{
    void *object;
    __builtin_memcpy(&object, variable, sizeof object);
    object_release(object);
}

// Zeroed memory. It returns NULL only when out of memory, even for a count of 0.
static inline void *allocate_array(int64_t count, size_t bytes_each)
{
    return calloc(count ? count : 1, bytes_each);
}

// The static analyzer knows nothing of cleanup functions, and would call each scoped array a leak.
#ifdef __clang_analyzer__
void *allocate_unseen(int64_t count, size_t bytes_each);
#define allocate_array allocate_unseen
#endif
