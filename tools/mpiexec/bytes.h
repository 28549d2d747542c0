// A growing byte buffer, which is appended to at its end and consumed from its start.
#pragma once

#include "common.h"
#include "common/frame.h"

struct bytes {
    char *memory;
    size_t start, end, room;
};

static inline size_t bytes_size(const struct bytes *bytes)
{
    return bytes->end - bytes->start;
}

static inline char *bytes_first(const struct bytes *bytes)
{
    return bytes->memory ? bytes->memory + bytes->start : NULL;
}

// Returns where `size` more bytes can go; the caller moves `end` past those that it writes.
char *bytes_reserve(struct bytes *bytes, size_t size);
void bytes_add(struct bytes *bytes, const void *data, size_t size);
void bytes_free(struct bytes *bytes);
#define scoped_bytes __attribute__((cleanup(bytes_free))) // frees the buffer when its block ends

// Adds a frame header, with its size filled in, and a message that is given in two parts.
void bytes_add_frame(struct bytes *bytes, struct frame_header frame, const void *head,
                     size_t head_size, const void *payload, size_t payload_size);
// Copies the frame header at the start of the buffer. Returns false if that header is incomplete.
bool bytes_peek_frame(const struct bytes *bytes, struct frame_header *frame);

// A field is a letter, a text and a NUL, as in the spawn files of common/boot_protocol.h.
void bytes_add_field(struct bytes *bytes, char letter, const char *text);
void bytes_add_fields(struct bytes *bytes, char letter, const struct words *words);

// Reads a whole file and closes it. errno is 0 on success. If the read fails or the file is too
// long, the buffer is empty and errno says why.
struct bytes bytes_of_file(int fd, size_t longest);
