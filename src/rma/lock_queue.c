// The lock of MPI_Win_lock at one target of a window that spans hosts.
#include "rma/lock_queue.h"

#include "base/fatal.h"

#include <stdlib.h>

struct waiter {
    struct list link;
    struct lock_wish wish;
};

void lock_queue_join(struct lock_queue *queue, struct lock_wish wish)
{
    struct waiter *waiter = allocate_or_die(sizeof *waiter);
    waiter->wish = wish;
    list_append(&queue->waiting, &waiter->link);
}

bool lock_queue_grant(struct lock_queue *queue, struct lock_wish *granted)
{
    if (list_is_empty(&queue->waiting))
        return false;
    struct waiter *first = container_of(queue->waiting.next, struct waiter, link);
    if (queue->holders && (queue->mode == MODE_EXCLUSIVE || first->wish.mode == MODE_EXCLUSIVE))
        return false;
    *granted = first->wish;
    queue->holders++;
    queue->mode = granted->mode;
    list_remove(&first->link);
    free(first);
    return true;
}
