// One read or write of a file.
#pragma once

#include "io/file.h"
#include "io/stream.h"

// The flags of an access: exactly one of the first three, and any of the others.
enum {
    BY_POINTER = 1,
    BY_SHARED = 2,
    BY_OFFSET = 4,
    COLLECTIVELY = 8,
    WRITING = 16,
};

// The blocking, nonblocking and split collective MPI calls. Only BY_OFFSET uses `offset`.
int file_access(struct file *file, int flags, int64_t offset, const void *buffer, int64_t count,
                struct datatype *type, MPI_Status *status);
int file_start(struct file *file, int flags, int64_t offset, const void *buffer, int64_t count,
               struct datatype *type, struct request **request);
int file_begin(struct file *file, int flags, int64_t offset, const void *buffer, int64_t count,
               struct datatype *type);
int file_end(struct file *file, int flags, MPI_Status *status);

// A range of file offsets.
struct bounds {
    int64_t start, end;
};

struct access {
    struct file *file;
    int flags;
    int64_t offset;    // in etypes
    int64_t view_byte; // the same position, in bytes of the view
    struct stream stream;
};

static inline bool access_writes(const struct access *access)
{
    return access->flags & WRITING;
}

// The range of the file that the access may touch; all of it if the view is not monotonic.
struct bounds access_bounds(const struct access *access);
// Performs the whole access independently of the other ranks, and blocks until it is done.
int access_run_independent(struct access *access);
// Whether the access must first get a range lock from rank 0; see range_locks.h.
bool access_needs_range_lock(const struct access *access);
// Does the I/O only. The caller gets any range lock first, since a task must not wait for one.
int access_move(struct access *access);
// Reports the access to MPI_T, and frees its buffers.
void access_end(struct access *access);

static inline bool access_runs_program_code(const struct access *access)
{
    return access->stream.datarep && access->stream.datarep->kind == DATAREP_REGISTERED;
}

// Hands an independent access to the file's worker thread, and makes its request. Returns false,
// having done nothing, if the access does not suit that.
bool worker_take(const struct access *access, struct request **request);
// Waits for all such accesses. Every other use of the file's data or size does this first.
void worker_await(struct file *file);
void worker_stop(struct file *file);

// Collective. Takes ownership of `access`. If `error` is set, the access must be empty.
int collective_start(const struct access *access, int error, bool blocks, struct request **request);
// Waits for all pending accesses. Other collective calls on the file do this first.
// If it fails, because a rank has been lost, accesses may still be pending.
int collectives_await(struct file *file);
