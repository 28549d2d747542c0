// A growing run of bytes, which is written at its end and read from its start.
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

// Adds a frame and its message, which is given in two parts. This sets the frame's size.
void bytes_add_frame(struct bytes *bytes, struct frame_header frame, const void *head,
                     size_t head_size, const void *tail, size_t tail_size);
// Copies the frame at the start of the buffer. Returns false if it is incomplete.
bool bytes_peek_frame(const struct bytes *bytes, struct frame_header *frame);

// Adds a letter, the text and a NUL, as in a spawn order; the second, for each word.
void bytes_add_field(struct bytes *bytes, char letter, const char *text);
void bytes_add_fields(struct bytes *bytes, char letter, const struct words *words);

// All of a file, which is closed. If that fails or is too long there is nothing, and errno says
// why; else errno is 0.
struct bytes bytes_of_file(int fd, size_t longest);
