// A growing run of bytes.
#include "bytes.h"

#include "common.h"

#include <stdlib.h>
#include <string.h>

char *bytes_reserve(struct bytes *bytes, size_t size)
{
    if (bytes->start > 0 && bytes->start >= bytes_size(bytes)) {
        memmove(bytes->memory, bytes_first(bytes), bytes_size(bytes));
        bytes->end -= bytes->start;
        bytes->start = 0;
    }
    if (!bytes->memory || bytes->end + size > bytes->room) {
        bytes->room = 2 * bytes->end + size + 1;
        bytes->memory = checked(realloc(bytes->memory, bytes->room));
    }
    return bytes->memory + bytes->end;
}

void bytes_add(struct bytes *bytes, const void *data, size_t size)
{
    if (size > 0)
        memcpy(bytes_reserve(bytes, size), data, size);
    bytes->end += size;
}

void bytes_free(struct bytes *bytes)
{
    free(bytes->memory);
    *bytes = (struct bytes){0};
}
