// Waits for the other ranks to post to their cells.
#include "coll/cell.h"

#include "core/progress.h"

enum { WATCHED_BYTES = 2 * CACHE_LINE };

// `wait.peer` is the first rank that has not posted yet.
struct posting {
    struct wait wait;
    const struct shared_area *area;
    int64_t bytes;
};

static always_inline bool all_have_posted(void *argument)
{
    struct posting *posting = argument;
    const struct shared_area *area = posting->area;
    for (int *peer = &posting->wait.peer; *peer < area->size; ++*peer)
        if (*peer != area->rank && load_acquire(&cell_from(area, *peer)->round) != area->cell_round)
            return false;
    return true;
}

// Prefetches short data while polling, so that it arrives together with its header.
static bool all_have_posted_short_data(void *argument)
{
    const struct posting *posting = argument;
    const struct shared_area *area = posting->area;
    const int peer = posting->wait.peer + (posting->wait.peer == area->rank);
    for (int64_t i = 0; peer < area->size && i < posting->bytes; i += CACHE_LINE)
        __builtin_prefetch(cell_data(cell_from(area, peer), posting->bytes) + i);
    return all_have_posted(argument);
}

// The other ranks are woken after the wait, so that a sleeping one wakes only when all have posted.
int cells_await(struct shared_area *area, int64_t likely_bytes)
{
    area->cell_round++;
    struct posting posting = {
        {.is_over = all_have_posted, .argument = &posting, .comm = area->comm, .tag = MPI_ANY_TAG},
        area,
        likely_bytes};
    const bool is_short = likely_bytes > INLINE_BYTES && likely_bytes <= WATCHED_BYTES;
    if (is_short)
        posting.wait.is_over = all_have_posted_short_data;
    if (is_short || !all_have_posted(&posting))
        TRY(wait_until(&posting.wait));
    remote_order_notified();
    area_wake_others(area);
    return MPI_SUCCESS;
}

int cells_barrier(struct shared_area *area)
{
    for_each_other (area, peer)
        cell_post(area, cell_to(area, peer), 0, false);
    return cells_await(area, 0);
}
