// Queues of accesses, for windows on ROUTE_SINGLE_COPY. Private to this folder.
//
// A system call for each access would cost microseconds. So an origin writes its accesses into a
// queue in shared memory, one for each target, and signals the target. A target that is in MPI
// applies them with plain loads and stores. If it does not do so soon, the origin *takes over*, and
// applies them by system calls. So no access depends on what the target's program is doing.
#pragma once

#include "rma/batch.h"

enum { QUEUE_BYTES = 256 << 10, QUEUED_BATCH_BYTES = 32 << 10 };

// A contiguous put or get is not worth copying twice from the first size while the target is away,
// and from the second size at all.
enum { LEAST_DIRECT_BYTES = 4 << 10, ALWAYS_DIRECT_BYTES = 1 << 20 };

// A batch in a queue. Its runs follow, and then whichever it has of an operand, a value to compare,
// and room for the old contents.
struct record {
    uint32_t size; // of all that; a multiple of RECORD_ALIGNMENT
    uint32_t bytes;
    uint16_t run_count; // 0 in a record that only fills the end of the queue
    struct packed_update update;
    bool has_operand;
    void *result; // where the origin wants the old contents, or NULL
};

enum { RECORD_ALIGNMENT = 16 };

// The shared part of a queue. All zeros is a valid initial state. Positions never wrap around.
struct queue {
    // An empty queue starts again at the front, to touch little memory. That position is `first`.
    _Atomic uint64_t first, published;
    _Atomic bool is_signalled; // a signal is on its way, or waits for the target to call MPI
    _Atomic bool is_claimed;   // by the thread that applies records, at either end
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t applied;
    _Alignas(2 * CACHE_LINE) char records[];
};

enum { QUEUE_CAPACITY = QUEUE_BYTES - sizeof(struct queue) };

static inline struct record *record_at(struct queue *queue, uint64_t position)
{
    return (struct record *)(queue->records + position % QUEUE_CAPACITY);
}

static inline struct iovec *record_runs(const struct record *record)
{
    return (struct iovec *)(record + 1);
}

static inline char *record_operand(const struct record *record)
{
    return record->has_operand ? (char *)(record_runs(record) + record->run_count) : NULL;
}

static inline char *record_compare(const struct record *record)
{
    const bool compares = record->update.action == ACTION_COMPARE_AND_SWAP;
    return compares ? record_operand(record) + round_up(record->bytes, RECORD_ALIGNMENT) : NULL;
}

static inline char *record_old(const struct record *record)
{
    const int64_t old_bytes = round_up(record->bytes, RECORD_ALIGNMENT);
    return record->result ? (char *)record + record->size - old_bytes : NULL;
}

// ---- queue.c: the origin's side.

// Whether the access should be queued. If not, use a system call. A rank's accumulates to one
// target all get the same answer, so they stay in order.
bool queue_accepts(const struct access *access);
// Unless it is NULL, `result` receives the memory's old contents by the next queue_complete.
int queue_add(struct win *win, int rank, const struct batch *batch, const struct span *operand,
              void *result);
// A quicker queue_add for a contiguous access of under LEAST_DIRECT_BYTES that either reads or
// writes. The target's queue must exist.
int queue_add_run(struct win *win, int rank, const struct update *update, char *target,
                  void *origin, int64_t bytes);
int queue_complete(struct win *win, int rank);
int queues_complete(struct win *win);
void queues_free(struct win *win);

// ---- queue_apply.c: applies records, at either end.

// Starts and stops serving the queues to this rank. Stop before any origin can free its queue.
void queues_serve(struct win *win, bool serves);
// Applies all published records from the origin, unless another thread is applying them.
int queue_take_over(struct win *win, int rank, struct queue *queue);
