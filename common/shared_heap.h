// What the library gives liblucid_heap.so, which a program may preload to have its large
// allocations in shared memory. See tools/heap/malloc.c.
#pragma once

#include "compiler.h"

struct shared_heap {
    // Returns NULL if the memory cannot be shared.
    void *(*allocate)(int64_t bytes, int64_t alignment, bool is_zeroed);
    // These return false or 0, having done nothing, for other memory.
    bool (*free)(void *memory);
    size_t (*size_of)(const void *memory);
};

__attribute__((visibility("default"))) void lucid_heap_attach(const struct shared_heap *heap);
