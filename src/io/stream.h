// The program's buffer as a stream of the file's packed, converted bytes. Private to this folder.
#pragma once

#include "core/span.h"
#include "io/datarep.h"
#include "io/run_list.h"

struct stream {
    void *buffer;
    struct datatype *type;
    struct span memory;
    const struct datarep *datarep; // NULL if nothing is converted
    int64_t bytes;                 // the total size in the file
    int64_t done, elements_done;   // progress through the program's buffer
    struct io_buffer staging;
    int64_t staged, returned; // converted bytes in `staging`, and how many the caller has had
};

// The caller must free `staging` when it is done.
int stream_start(struct stream *stream, const void *buffer, int64_t count, struct datatype *type,
                 const struct datarep *datarep, bool writing);

// Whether data moves straight between the file and the program's buffer, with no staging.
static inline bool stream_is_unstaged(const struct stream *stream)
{
    return !stream->datarep && !stream->memory.layout;
}

// For writing: returns the next `bytes`, which stay valid until the next call.
int stream_produce(struct stream *stream, int64_t bytes, char **packed);

// For reading: reserve space for the next `bytes`, fill it, and then consume the bytes filled.
char *stream_reserve(struct stream *stream, int64_t bytes);
int stream_consume(struct stream *stream, int64_t bytes);
