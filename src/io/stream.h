// The program's buffer, seen as the bytes that go to or come from a file, one portion at a time.
#pragma once

#include "core/span.h"
#include "io/datarep.h"
#include "io/run_list.h"

struct stream {
    void *buffer;
    struct datatype *type;
    struct span memory;
    const struct datarep *datarep; // NULL if nothing is converted
    int64_t bytes;                 // of all of it, in the file
    int64_t done, elements_done;   // in memory
    struct room stage;
    int64_t held, handed; // converted bytes on the stage, and those of them that were given out
};

// Free `stage` at the end.
int stream_start(struct stream *stream, const void *buffer, int64_t count, struct datatype *type,
                 const struct datarep *datarep, bool writing);

// Whether the file's bytes are the program's own, with no copy between.
static inline bool stream_is_direct(const struct stream *stream)
{
    return !stream->datarep && !stream->memory.layout;
}

// For writing: the next bytes, which are valid until the next call.
int stream_produce(struct stream *stream, int64_t bytes, char **packed);

// For reading: a place for the next bytes, and then how many were put there.
char *stream_make_room(struct stream *stream, int64_t bytes);
int stream_consume(struct stream *stream, int64_t bytes);
