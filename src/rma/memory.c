// A window's shared memory: one block, which rank 0 allocates and all map. It holds the ranks'
// controls and then, if the window is an allocated one, their memory.
#include "rma/memory.h"

#include "base/fatal.h"
#include "coll/coll.h"
#include "rma/spread.h"
#include "transport/shm/capacity.h"
#include "transport/shm/gather.h"

#include <stdlib.h>
#include <unistd.h>

// A page is as far as all mappings agree. Beyond it, a rank needs slack to align its own view in.
static int64_t slack_of(const struct offer *offer)
{
    return offer->alignment > getpagesize() ? min64(offer->alignment, TOO_MANY_BYTES) : 0;
}

// Sets each target's base to its offset in the block, and returns the block's size.
static int64_t lay_out(struct win *win, const struct offer *offers)
{
    const int64_t page = getpagesize();
    int64_t end = win->comm->size * (int64_t)sizeof(struct control);
    if (win->is_contiguous)
        end = round_up(end, page) + slack_of(&offers[0]);
    for (int rank = 0; rank < win->comm->size; rank++) {
        const struct offer *offer = &offers[rank];
        int64_t slack = 0;
        if (!win->is_contiguous) {
            // On pages of its own, memory can lie near the processor of the rank that owns it.
            const int64_t wanted = offer->size >= page ? page : max64(offer->alignment, CACHE_LINE);
            slack = slack_of(offer);
            end = round_up(end, min64(wanted, page));
        }
        win->targets[rank].base = end + slack;
        end = min64(end + slack + min64(offer->size, TOO_MANY_BYTES), TOO_MANY_BYTES);
    }
    return end;
}

static int allocate_block(struct win *win)
{
    struct {
        struct shm_block block;
        int64_t available;
    } answer = {.available = INT64_MAX};
    if (win->comm->rank == 0) {
        if (win->block_bytes >= LEAST_CHECKED_BYTES)
            answer.available = memory_available();
        if (win->block_bytes <= answer.available)
            answer.block = shm_allocate(win->block_bytes);
    }
    TRY(coll_bcast(win->comm, &answer, sizeof answer, 0));
    win->block = answer.block;
    if (win->block_bytes > answer.available)
        return error_set(MPI_ERR_NO_MEM,
                         "the window needs %s%lld bytes on this host, which has %lld to spare",
                         win->block_bytes == TOO_MANY_BYTES ? "over " : "",
                         (long long)win->block_bytes, (long long)answer.available);
    if (!win->block.offset)
        return error_set(MPI_ERR_NO_MEM,
                         "cannot get %lld bytes of shared memory for the window; see ulimit -f",
                         (long long)win->block_bytes);
    return MPI_SUCCESS;
}

// What one rank found when it took up the block.
struct report {
    int64_t shift; // towards the start of the block, which aligns its memory in its own mapping
    enum { FOUND_ALL_WELL, FOUND_NO_ADDRESS_SPACE, FOUND_NO_MEMORY } finding;
    int reaches_all; // it may copy straight to and from every other rank
};

static struct report take_up_block(struct win *win, const struct offer *offer)
{
    struct report report = {.reaches_all = true};
    win->controls = shm_map(win->block, win->block_bytes);
    if (!win->controls)
        return (struct report){.finding = FOUND_NO_ADDRESS_SPACE};
    if (!win_is_allocated(win)) {
        for (int rank = 0; rank < win->comm->size; rank++)
            report.reaches_all &= shm_can_reach(group_process(win->comm->group, rank));
        return report;
    }
    const uintptr_t offset = win->targets[win->comm->rank].base;
    if (slack_of(offer))
        report.shift = (int64_t)(((uintptr_t)win->controls + offset) % offer->alignment);
    const struct shm_block own = {win->block.job, win->block.offset + offset};
    if (!shm_reserve_with_care(own, offer->size))
        report.finding = FOUND_NO_MEMORY;
    return report;
}

static void locate_target(struct win *win, int rank, int64_t shift)
{
    struct target *target = &win->targets[rank];
    struct control *control = &win->controls[rank];
    target->lane = &control->lanes[win->comm->rank % INSTRUCTION_LANES].instructions;
    target->update_lock = &control->update_lock;
    if (win_is_allocated(win)) {
        const bool has_place = target->size || win->is_contiguous;
        target->base = has_place ? (uintptr_t)win->controls + target->base - shift : 0;
        target->mapped_limit = target->size + 1;
    }
}

static int read_reports(struct win *win, const struct report *reports)
{
    win->route = win_is_allocated(win) ? ROUTE_MAPPED : ROUTE_SINGLE_COPY;
    win->has_own_lane = win->comm->size <= INSTRUCTION_LANES;
    for (int rank = 0; rank < win->comm->size; rank++) {
        if (reports[rank].finding == FOUND_NO_ADDRESS_SPACE)
            return error_set(MPI_ERR_NO_MEM,
                             "rank %d cannot map the window's %lld bytes; see ulimit -v", rank,
                             (long long)win->block_bytes);
        if (reports[rank].finding == FOUND_NO_MEMORY)
            return error_set(MPI_ERR_NO_MEM, "no memory is left for the %lld bytes of rank %d",
                             (long long)win->targets[rank].size, rank);
        if (!reports[rank].reaches_all)
            win->route = ROUTE_MESSAGES;
        locate_target(win, rank, reports[win->is_contiguous ? 0 : rank].shift);
    }
    return MPI_SUCCESS;
}

static int share_block(struct win *win, const struct offer *offer)
{
    TRY(allocate_block(win));
    const struct report report = take_up_block(win, offer);
    struct report *reports = allocate_or_die(win->comm->size * sizeof *reports);
    int error = coll_allgather(win->comm, &report, reports, sizeof report);
    if (!error)
        error = read_reports(win, reports);
    free(reports);
    if (error && win->controls)
        shm_unmap(win->controls, win->block_bytes);
    if (error && win->comm->rank == 0)
        shm_free(win->block, win->block_bytes);
    return error;
}

static void read_offers(struct win *win, const struct offer *offers)
{
    for (int rank = 0; rank < win->comm->size; rank++) {
        const struct offer *offer = &offers[rank];
        win->targets[rank] = (struct target){
            .base = offer->base, .size = offer->size, .disp_unit = offer->disp_unit};
        win->is_contiguous |= offer->contiguous;
    }
    win->block_bytes = win_is_allocated(win) ? lay_out(win, offers)
                                             : win->comm->size * (int64_t)sizeof(struct control);
}

// Whether any rank shares no memory with some other.
static int find_if_spread(struct win *win)
{
    int is_spread = !group_is_near(win->comm->group);
    TRY(coll_allreduce(win->comm, MPI_IN_PLACE, &is_spread, 1, MPI_INT, MPI_MAX));
    win->is_spread = is_spread;
    return MPI_SUCCESS;
}

int memory_set_up(struct win *win, struct offer offer)
{
    TRY(find_if_spread(win));
    if (win->is_spread)
        return spread_set_up(win, &offer);
    win->targets = allocate_or_die(win->comm->size * sizeof *win->targets);
    struct offer *offers = allocate_or_die(win->comm->size * sizeof *offers);
    const int error = coll_allgather(win->comm, &offer, offers, sizeof offer);
    if (!error)
        read_offers(win, offers);
    free(offers);
    return error ? error : share_block(win, &offer);
}

void memory_release(struct win *win)
{
    if (win->is_spread) {
        spread_release(win);
        return;
    }
    const bool is_last = atomic_fetch_add(&win->controls[0].ranks_gone, 1) == win->comm->size - 1;
    shm_unmap(win->controls, win->block_bytes);
    if (is_last)
        shm_free(win->block, win->block_bytes);
}
