// A growing byte buffer.
#include "mpiexec/bytes.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { READ_SIZE = 64 << 10 };

char *bytes_reserve(struct bytes *bytes, size_t size)
{
    assert(bytes->start <= bytes->end && bytes->end <= bytes->room);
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

void bytes_add_frame(struct bytes *bytes, struct frame_header frame, const void *head,
                     size_t head_size, const void *payload, size_t payload_size)
{
    assert(head_size + payload_size <= UINT32_MAX);
    frame.size = (uint32_t)(head_size + payload_size);
    bytes_add(bytes, &frame, sizeof frame);
    bytes_add(bytes, head, head_size);
    bytes_add(bytes, payload, payload_size);
}

bool bytes_peek_frame(const struct bytes *bytes, struct frame_header *frame)
{
    return bytes_size(bytes) >= sizeof *frame && memcpy(frame, bytes_first(bytes), sizeof *frame);
}

void bytes_add_field(struct bytes *bytes, char letter, const char *text)
{
    bytes_add(bytes, &letter, 1);
    bytes_add(bytes, text, strlen(text) + 1);
}

void bytes_add_fields(struct bytes *bytes, char letter, const struct words *words)
{
    for (size_t i = 0; i < words->count; i++)
        bytes_add_field(bytes, letter, words->items[i]);
}

struct bytes bytes_of_file(int fd, size_t longest)
{
    struct bytes bytes = {0};
    if (fd < 0)
        return bytes;
    lseek(fd, 0, SEEK_SET);
    ssize_t got = 0;
    while (bytes.end <= longest &&
           (got = read(fd, bytes_reserve(&bytes, READ_SIZE), READ_SIZE)) > 0)
        bytes.end += (size_t)got;
    const int error = got < 0 ? errno : got > 0 ? EFBIG : 0;
    if (error)
        bytes_free(&bytes);
    close(fd);
    errno = error;
    return bytes;
}
