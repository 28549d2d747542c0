// The memory of a window whose ranks are on several hosts.
#include "rma/spread.h"

#include "coll/coll.h"
#include "object/scoped.h"
#include "shm/capacity.h"

#include <unistd.h>

struct report {
    uintptr_t base;
    int64_t has_memory;
};

static bool take_block(struct win *win)
{
    if (win->block_bytes >= LEAST_CHECKED_BYTES && win->block_bytes > memory_available())
        return false;
    win->block = shm_allocate(win->block_bytes);
    if (win->block.offset && shm_reserve_with_care(win->block, win->block_bytes))
        win->controls = shm_map(win->block, win->block_bytes);
    return win->controls;
}

static struct report take_memory(struct win *win, const struct offer *offer)
{
    const int64_t size = win_is_allocated(win) ? min64(offer->size, TOO_MANY_BYTES) : 0;
    const int64_t usual = size >= getpagesize() ? getpagesize() : CACHE_LINE;
    const int64_t alignment = size ? min64(max64(offer->alignment, usual), TOO_MANY_BYTES) : 0;
    win->block_bytes = (int64_t)sizeof(struct control) + alignment + size;
    if (!take_block(win))
        return (struct report){.has_memory = false};
    const uintptr_t start = round_up((intptr_t)(win->controls + 1), alignment);
    return (struct report){size ? start : offer->base, true};
}

static int share_bases(struct win *win, struct report own)
{
    scoped struct report *reports = allocate_array(win->comm->size, sizeof *reports);
    if (!reports)
        return error_no_memory();
    TRY(coll_allgather(win->comm, &own, reports, sizeof own));
    for (int rank = 0; rank < win->comm->size; rank++) {
        if (!reports[rank].has_memory)
            return error_set(MPI_ERR_NO_MEM, "no memory is left for the %lld bytes of rank %d",
                             (long long)win->targets[rank].size, rank);
        win->targets[rank].base = reports[rank].base;
    }
    return MPI_SUCCESS;
}

int spread_set_up(struct win *win, const struct offer *offer)
{
    if (win->flavor == MPI_WIN_FLAVOR_SHARED)
        return error_set(MPI_ERR_RMA_SHARED,
                         "comm has ranks on several hosts, which cannot share memory; split it "
                         "with MPI_COMM_TYPE_SHARED first");
    win->route = ROUTE_MESSAGES;
    const int error = share_bases(win, take_memory(win, offer));
    if (error)
        spread_release(win);
    return error;
}

void spread_release(struct win *win)
{
    if (win->controls)
        shm_unmap(win->controls, win->block_bytes);
    if (win->block.offset)
        shm_free(win->block, win->block_bytes);
}
