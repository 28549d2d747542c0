// A variable that frees its memory when its block ends, however it ends.
#pragma once

#include <stdlib.h>

// For a pointer from malloc, or NULL.
#define scoped __attribute__((cleanup(scoped_free)))

static inline void scoped_free(void *variable)
{
    void *memory;
    __builtin_memcpy(&memory, variable, sizeof memory);
    free(memory);
}
