// The lock of MPI_Win_lock at one target of a window that spans hosts. Its service keeps it, and
// grants it in the order of asking.
#pragma once

#include "base/list.h"
#include "rma/fair_lock.h"

struct lock_wish {
    int origin, reply_tag;
    enum lock_mode mode;
};

struct lock_queue {
    int holders;
    enum lock_mode mode; // theirs
    struct list waiting;
};

void lock_queue_join(struct lock_queue *queue, struct lock_wish wish);
// Grants the lock to the first in line, if it can have it now.
bool lock_queue_grant(struct lock_queue *queue, struct lock_wish *granted);

static inline void lock_queue_release(struct lock_queue *queue)
{
    queue->holders--;
}
