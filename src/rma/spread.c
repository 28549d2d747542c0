// The memory of a window whose ranks are on several hosts.
#include "rma/spread.h"

#include "comm/failure.h"
#include "transport/shm/capacity.h"

#include <sys/mman.h>
#include <unistd.h>

static size_t table_bytes(const struct win *win)
{
    return win->comm->size * sizeof *win->targets;
}

// Only the pages that hold a contact take memory, which calloc does not promise.
static bool map_targets(struct win *win)
{
    void *table =
        mmap(NULL, table_bytes(win), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (table == MAP_FAILED)
        return false;
    madvise(table, table_bytes(win), MADV_NOHUGEPAGE);
    win->targets = table;
    return true;
}

static bool take_block(struct win *win)
{
    if (win->block_bytes >= LEAST_CHECKED_BYTES && win->block_bytes > memory_available())
        return false;
    win->block = shm_allocate(win->block_bytes);
    if (win->block.offset && shm_reserve_with_care(win->block, win->block_bytes))
        win->controls = shm_map(win->block, win->block_bytes);
    return win->controls;
}

static int take_memory(struct win *win, const struct offer *offer)
{
    const int64_t size = win_is_allocated(win) ? min64(offer->size, TOO_MANY_BYTES) : 0;
    const int64_t usual = size >= getpagesize() ? getpagesize() : CACHE_LINE;
    const int64_t alignment = size ? min64(max64(offer->alignment, usual), TOO_MANY_BYTES) : 0;
    win->block_bytes = (int64_t)sizeof(struct control) + alignment + size;
    if (!map_targets(win) || !take_block(win))
        return error_set(MPI_ERR_NO_MEM, "no memory is left for the %lld bytes of rank %d",
                         (long long)offer->size, win->comm->rank);
    const uintptr_t start = round_up((intptr_t)(win->controls + 1), alignment);
    win->targets[win->comm->rank] = (struct target){
        .base = size ? start : offer->base, .size = offer->size, .disp_unit = offer->disp_unit};
    return MPI_SUCCESS;
}

int spread_set_up(struct win *win, const struct offer *offer)
{
    if (win->flavor == MPI_WIN_FLAVOR_SHARED)
        return error_set(MPI_ERR_RMA_SHARED,
                         "comm has ranks on several hosts, which cannot share memory; split it "
                         "with MPI_COMM_TYPE_SHARED first");
    win->route = ROUTE_MESSAGES;
    const int error = agree_on_error(win->comm, take_memory(win, offer));
    if (error)
        spread_release(win);
    return error;
}

void spread_release(struct win *win)
{
    if (win->targets)
        munmap(win->targets, table_bytes(win));
    win->targets = NULL;
    if (win->controls)
        shm_unmap(win->controls, win->block_bytes);
    if (win->block.offset)
        shm_free(win->block, win->block_bytes);
}
