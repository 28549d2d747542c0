// The list of memory that the program excludes from checkpoints. The launcher may stop the process
// and read the list at any moment, so each change takes effect with a single store.
#include "base/fatal.h"
#include "base/lock.h"
#include "checkpoint/checkpoint_api.h"
#include "common/anchor.h"
#include "object/error.h"

#include <stdlib.h>

static struct lock lock = LOCK_INIT(checkpoint);

int lu_x_checkpoint_exclude(const void *base, int64_t size)
{
    struct scratch_range *range = allocate_or_die(sizeof *range);
    lock_acquire_always(&lock);
    *range = (struct scratch_range){anchor.scratch, (uintptr_t)base, (uintptr_t)base + size};
    atomic_signal_fence(memory_order_release); // pairs with the launcher's ptrace stop
    anchor.scratch = range;
    lock_release_always(&lock);
    return MPI_SUCCESS;
}

int lu_x_checkpoint_include(const void *base)
{
    lock_acquire_always(&lock);
    struct scratch_range **link = &anchor.scratch;
    while (*link && (*link)->start != (uintptr_t)base)
        link = &(*link)->next;
    struct scratch_range *range = *link;
    if (range)
        *link = range->next;
    lock_release_always(&lock);
    if (!range)
        return error_set(MPI_ERR_BASE, "base is %p, which was not given to MPIX_Checkpoint_exclude",
                         base);
    free(range);
    return MPI_SUCCESS;
}
