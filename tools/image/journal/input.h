// Standard input that comes from a pipe or a socket cannot be read twice. So from the first
// checkpoint on, the recorder reads it, logs it in each journal, and passes it on by a pipe of its
// own.
#pragma once

#include "format.h"

#include "image/manifest.h"

// What a journal has of the input, from one segment on.
struct input_log {
    bool exists, is_damaged;
    struct input_header header; // with the start of the first segment, and the rest of the last
    TABLE_OF(char) bytes;       // the caller frees them
};

struct input_log input_load(const char *journal, uint64_t first_segment);

// Takes over `source`, and the bytes of `replay`, which come first. `pipe_end` gets the descriptor
// to read instead, or -1 if `source` is that already. Returns an errno: EBUSY for a second source.
int input_take_over(int source, struct input_log *replay, int *pipe_end);

// If there is such an input, logs it in that folder from now on, in place of the owner's last
// one. Its reader must be held. Returns an errno.
int input_log_to(const void *owner, int folder);
void input_stop_logging(const void *owner);

// Waits a little for as long as more input is arriving, since an input that has ended is whole.
void input_await_lull(void);
// The signal that ends a job may have killed the writer of its input too. So an end that has only
// just come no longer counts as the input's, and nor does any later one.
void input_doubt_end(void);
// What has not been read yet stays in the source.
void input_stop(void);
