// Accesses that are more than a copy between mappings. Each is cut into batches: lists of runs of
// the target's memory, with what to do to them. Either the origin or the target carries them out.
#pragma once

#include "core/span.h"
#include "datatype/op.h"
#include "rma/win.h"

#include <sys/uio.h>

enum action { ACTION_KEEP, ACTION_REPLACE, ACTION_COMBINE, ACTION_COMPARE_AND_SWAP };

// What happens to each element.
struct change {
    enum action action;
    const struct datatype *element; // NULL if nothing need be atomic
    const struct op *op;            // to combine
    const void *compare;            // to compare and swap
};

// One call's work. A span of no bytes is absent.
struct access {
    struct win *win;
    int rank;
    struct span target;  // addresses as in struct target
    struct span operand; // what goes to the target
    struct span result;  // where the target's old contents go
    struct change change;
};

// Together they fit in a message that crosses the network at once, among fewer than 64 ranks.
enum { BATCH_RUNS = 256, BATCH_BYTES = 56 << 10 };

struct batch {
    struct change change;
    int run_count;
    int64_t bytes;
    struct iovec runs[BATCH_RUNS];
};

// Lists the runs of the span that follow its first `offset` bytes: `most` bytes, or as many whole
// elements as the batch has room for.
void batch_fill(struct batch *batch, const struct span *span, int64_t offset, int64_t most);

// Carries a batch out on the memory of a process. The operand and the old contents are packed.
// `room` is for the bytes of a batch that combines or compares. False if the memory is not there.
bool batch_apply(const struct batch *batch, int process, const void *operand, void *old,
                 void *room);

// Copies between two spans of our own address space.
void span_copy(const struct span *to, const struct span *from, int64_t bytes);

// Does the whole of an access. The caller sees to it that it is atomic.
int access_in_batches(const struct access *access);
