// One read or write of a file.
#pragma once

#include "io/file.h"
#include "io/stream.h"

// The manner of an access is one of the first three, with any of the others.
enum {
    BY_POINTER = 1,
    BY_SHARED = 2,
    BY_OFFSET = 4,
    TOGETHER = 8,
    WRITING = 16,
};

struct access {
    struct file *file;
    int manner;
    int64_t offset;  // in elementary types
    int64_t skipped; // bytes of the view before it
    struct stream stream;
};

static inline bool access_writes(const struct access *access)
{
    return access->manner & WRITING;
}

// The part of the file that it may touch.
void access_bounds(const struct access *access, int64_t *start, int64_t *end);
// Does all of it now, with no other rank.
int access_alone(struct access *access);
// Whether that waits for a lock from rank 0; see range_locks.h.
bool access_needs_claim(const struct access *access);
// The same for a task, which must not wait and so has got that lock beforehand.
int access_move(struct access *access);
// Counts it, and frees what it holds.
void access_end(struct access *access);

// Collective. Takes over the access, which is empty if the rank only has an error to tell of.
int collective_start(const struct access *access, int error, struct request **request);
// Waits for the collective accesses that have begun, as any other collective call on the file must.
void collectives_await(struct file *file);
