// The memory that is attached to a dynamic window. Each rank lists its own in shared memory, in
// order of address, so that origins can check their accesses with no help from it.
// The unused room stays where the last change was, so a run of changes near one place moves little.
#include "rma/regions.h"

#include "rma/contact.h"
#include "rma/window_api.h"

struct region {
    int64_t start, end;
};

// A table while it is locked and mapped.
struct view {
    struct win *win;
    struct control *control;
    enum lock_mode mode;
    struct region *regions;
};

static size_t table_bytes(int64_t room)
{
    return room * sizeof(struct region);
}

static void view_close(const struct view *view)
{
    if (view->regions)
        shm_unmap(view->regions, table_bytes(view->control->regions.room));
    if (view->win->is_spread)
        lock_release(&view->win->lock);
    else
        fair_lock_release(view->win, &view->control->region_lock, view->mode);
}

// In a window that spans hosts only we open our table, and our desk must not wait for it.
static int view_open(struct view *view, struct win *win, int rank, enum lock_mode mode)
{
    *view = (struct view){win, win->is_spread ? win_own_control(win) : &win->controls[rank], mode,
                          NULL};
    if (win->is_spread)
        lock_acquire(&win->lock);
    else
        fair_lock_acquire(win, &view->control->region_lock, mode, rank);
    const struct region_table *table = &view->control->regions;
    if (!table->room || (view->regions = shm_map(table->block, table_bytes(table->room))))
        return MPI_SUCCESS;
    view_close(view);
    return error_no_memory();
}

static int64_t count_of(const struct view *view)
{
    return view->regions ? view->control->regions.count : 0;
}

static struct region *region_at(const struct view *view, int64_t place)
{
    const struct region_table *table = &view->control->regions;
    return &view->regions[place < table->hole ? place : place + table->room - table->count];
}

static void move_hole(const struct view *view, int64_t place)
{
    struct region_table *table = &view->control->regions;
    struct region *before = view->regions, *after = before + (table->room - table->count);
    if (place < table->hole)
        memmove(&after[place], &before[place], table_bytes(table->hole - place));
    else
        memmove(&before[table->hole], &after[table->hole], table_bytes(place - table->hole));
    table->hole = place;
}

// The first region that ends past the address, or the count. An empty region sorts before one that
// starts at the same place.
static int64_t first_past(const struct view *view, int64_t address)
{
    int64_t low = 0, high = count_of(view);
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (region_at(view, middle)->end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

// The first address from `start` on that is not attached; `end` or more if all before it are.
static int64_t first_gap(const struct view *view, int64_t start, int64_t end)
{
    if (!view->regions)
        return start;
    for (int64_t i = first_past(view, start);
         start < end && i < count_of(view) && region_at(view, i)->start <= start; i++)
        start = region_at(view, i)->end;
    return start;
}

static int64_t gap_in_batch(const struct view *view, const struct batch *batch)
{
    for (int i = 0; i < batch->run_count; i++) {
        const int64_t start = (int64_t)batch->runs[i].iov_base;
        const int64_t end = start + (int64_t)batch->runs[i].iov_len;
        const int64_t gap = first_gap(view, start, end);
        if (gap < end)
            return gap;
    }
    return NO_GAP;
}

int regions_find_gap(struct win *win, const struct batch *batch, int64_t *gap)
{
    struct view view;
    TRY(view_open(&view, win, win->comm->rank, MODE_SHARED));
    *gap = gap_in_batch(&view, batch);
    view_close(&view);
    return MPI_SUCCESS;
}

// With no view, it asks the target.
static int check_runs(struct win *win, const struct view *view, int rank, const struct span *span)
{
    struct batch batch;
    batch.change = (struct change){ACTION_KEEP, NULL, NULL, NULL};
    for (int64_t offset = 0, gap; offset < span->bytes; offset += batch.bytes) {
        batch_fill(&batch, span, offset, span->bytes - offset);
        if (view)
            gap = gap_in_batch(view, &batch);
        else
            TRY(contact_find_gap(win, rank, &batch, &gap));
        if (gap != NO_GAP)
            return error_set(MPI_ERR_RMA_RANGE,
                             "the access reaches address %#llx of rank %d, which is not "
                             "attached; target_disp must be an address there, from "
                             "MPI_Get_address, in memory given to MPI_Win_attach",
                             (long long)gap, rank);
    }
    return MPI_SUCCESS;
}

int regions_check(struct win *win, int rank, const struct span *span, int64_t low, int64_t high)
{
    if (win->is_spread && rank != win->comm->rank)
        return check_runs(win, NULL, rank, span);
    struct view view;
    TRY(view_open(&view, win, rank, MODE_SHARED));
    // A datatype may skip what lies between two regions.
    const int error = first_gap(&view, low, high) >= high ? 0 : check_runs(win, &view, rank, span);
    view_close(&view);
    return error;
}

static bool grow(struct view *view)
{
    struct region_table *table = &view->control->regions;
    const int64_t room = table->room ? 2 * table->room : 16;
    const struct shm_block block = shm_allocate(table_bytes(room));
    if (!block.offset)
        return false;
    struct region *regions = shm_map(block, table_bytes(room));
    if (!regions) {
        shm_free(block, table_bytes(room));
        return false;
    }
    if (view->regions) {
        memcpy(regions, view->regions, table_bytes(table->count));
        shm_unmap(view->regions, table_bytes(table->room));
        shm_free(table->block, table_bytes(table->room));
    }
    *table = (struct region_table){block, table->count, room, table->count};
    view->regions = regions;
    return true;
}

static int insert(struct view *view, struct region added)
{
    struct region_table *table = &view->control->regions;
    const int64_t place = first_past(view, added.start);
    if (view->regions && place < table->count && region_at(view, place)->start < added.end)
        return error_set(
            MPI_ERR_RMA_ATTACH,
            "the %lld bytes at %#llx overlap those attached at %#llx; detach those first",
            (long long)(added.end - added.start), (long long)added.start,
            (long long)region_at(view, place)->start);
    if ((!view->regions || table->count == table->room) && !grow(view))
        return error_no_memory();
    move_hole(view, place);
    view->regions[table->hole++] = added;
    table->count++;
    return MPI_SUCCESS;
}

static int erase(const struct view *view, int64_t start)
{
    int64_t place = first_past(view, start);
    if (place == count_of(view) || region_at(view, place)->start != start)
        place--; // to where an empty region would be
    if (place < 0 || region_at(view, place)->start != start)
        return error_set(MPI_ERR_RMA_ATTACH,
                         "base is %#llx; it must be an address that was given to MPI_Win_attach",
                         (long long)start);
    move_hole(view, place);
    view->control->regions.count--;
    return MPI_SUCCESS;
}

static int check_dynamic(const struct win *win)
{
    if (win->flavor != MPI_WIN_FLAVOR_DYNAMIC)
        return error_set(MPI_ERR_RMA_FLAVOR, "the window must come from MPI_Win_create_dynamic");
    return MPI_SUCCESS;
}

int lu_win_attach(struct win *win, void *base, int64_t size)
{
    struct region added = {(int64_t)base, 0};
    if ((!base && size) || __builtin_add_overflow(added.start, size, &added.end))
        return error_set(MPI_ERR_RMA_ATTACH,
                         "base is %p and size is %lld; they must describe memory", base,
                         (long long)size);
    struct view view;
    TRY(check_dynamic(win));
    TRY(view_open(&view, win, win->comm->rank, MODE_EXCLUSIVE));
    const int error = insert(&view, added);
    view_close(&view);
    return error;
}

int lu_win_detach(struct win *win, const void *base)
{
    struct view view;
    TRY(check_dynamic(win));
    TRY(view_open(&view, win, win->comm->rank, MODE_EXCLUSIVE));
    const int error = erase(&view, (int64_t)base);
    view_close(&view);
    return error;
}

void regions_clear(struct win *win)
{
    const struct region_table *table = &win_own_control(win)->regions;
    if (table->room)
        shm_free(table->block, table_bytes(table->room));
}
