// Passive-target synchronization: locks and flushes.
#include "rma/epoch.h"
#include "rma/epoch_api.h"
#include "rma/pace.h"

static enum lock_mode mode_of(enum hold hold)
{
    return hold == HOLD_SHARED ? MODE_SHARED : MODE_EXCLUSIVE;
}

static enum hold hold_for(int lock_type, int assertions)
{
    if (assertions & MPI_MODE_NOCHECK)
        return HOLD_UNCHECKED;
    return lock_type == MPI_LOCK_SHARED ? HOLD_SHARED : HOLD_EXCLUSIVE;
}

static int take_hold(struct win *win, int rank, enum hold hold)
{
    if (hold == HOLD_UNCHECKED)
        return MPI_SUCCESS;
    if (unlikely(win->is_spread)) {
        if (hold == HOLD_EXCLUSIVE)
            TRY(contact_enter_gate(win, MODE_EXCLUSIVE));
        return contact_lock(win, rank, mode_of(hold));
    }
    fair_lock_acquire(win, &win->controls[rank].epoch_lock, mode_of(hold), rank);
    return MPI_SUCCESS;
}

static int drop_hold(struct win *win, int rank, enum hold hold)
{
    if (hold == HOLD_UNCHECKED)
        return MPI_SUCCESS;
    if (unlikely(win->is_spread)) {
        TRY(contact_unlock(win, rank));
        return hold == HOLD_EXCLUSIVE ? contact_leave_gate(win) : MPI_SUCCESS;
    }
    fair_lock_release(win, &win->controls[rank].epoch_lock, mode_of(hold));
    return MPI_SUCCESS;
}

static int note_lock(struct win *win, int rank, enum hold hold)
{
    if (load_relaxed(&win->epoch) != EPOCH_LOCK)
        TRY(epoch_check_closed(win));
    if (load_relaxed(&win->targets[rank].hold))
        return error_set(MPI_ERR_RMA_SYNC,
                         "rank is %d, which this process has locked already; unlock it first",
                         rank);
    store_relaxed(&win->targets[rank].hold, hold);
    store_relaxed(&win->epoch, EPOCH_LOCK);
    win->locked_targets++;
    return MPI_SUCCESS;
}

int lu_win_lock(int lock_type, int rank, int assertions, struct win *win)
{
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    const enum hold hold = hold_for(lock_type, assertions);
    lock_acquire(&win->lock);
    const int error = note_lock(win, rank, hold);
    lock_release(&win->lock);
    return error ? error : take_hold(win, rank, hold);
}

static rarely_called int refuse_unlocked(int rank)
{
    return error_set(MPI_ERR_RMA_SYNC,
                     "rank is %d, which this process has not locked with MPI_Win_lock", rank);
}

int lu_win_unlock(int rank, struct win *win)
{
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    const enum hold hold = load_relaxed(&win->targets[rank].hold);
    if (load_relaxed(&win->epoch) != EPOCH_LOCK || !hold)
        return refuse_unlocked(rank);
    TRY(epoch_complete(win, rank, true));
    lock_acquire(&win->lock);
    store_relaxed(&win->targets[rank].hold, HOLD_NONE);
    if (--win->locked_targets == 0)
        store_relaxed(&win->epoch, EPOCH_NONE);
    lock_release(&win->lock);
    TRY(drop_hold(win, rank, hold));
    return progress_now_and_then(win);
}

int lu_win_lock_all(int assertions, struct win *win)
{
    TRY(epoch_open(win, EPOCH_LOCK_ALL));
    win->hold_on_all = hold_for(MPI_LOCK_SHARED, assertions);
    if (win->hold_on_all == HOLD_UNCHECKED)
        return MPI_SUCCESS;
    if (win->is_spread)
        return contact_enter_gate(win, MODE_SHARED);
    fair_lock_acquire_all(win);
    return MPI_SUCCESS;
}

int lu_win_unlock_all(struct win *win)
{
    if (load_relaxed(&win->epoch) != EPOCH_LOCK_ALL)
        return error_set(MPI_ERR_RMA_SYNC, "there is no epoch to end; call MPI_Win_lock_all first");
    TRY(epoch_complete_all(win, true));
    if (!win->is_spread)
        for (int rank = 0; rank < win->comm->size; rank++)
            TRY(drop_hold(win, rank, win->hold_on_all));
    else if (win->hold_on_all == HOLD_SHARED)
        TRY(contact_leave_gate(win));
    store_relaxed(&win->epoch, EPOCH_NONE);
    return progress_now_and_then(win);
}

static int check_passive(const struct win *win)
{
    const enum epoch epoch = load_relaxed(&win->epoch);
    if (likely(epoch == EPOCH_LOCK_ALL || epoch == EPOCH_LOCK))
        return MPI_SUCCESS;
    return error_set(MPI_ERR_RMA_SYNC, "no passive-target epoch is open; call MPI_Win_lock or "
                                       "MPI_Win_lock_all first");
}

static never_inline int flush_any(int rank, struct win *win, bool at_target)
{
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    TRY(check_passive(win));
    if (load_relaxed(&win->epoch) == EPOCH_LOCK && !load_relaxed(&win->targets[rank].hold))
        return refuse_unlocked(rank);
    TRY(epoch_complete(win, rank, at_target));
    return progress_now_and_then(win);
}

int lu_win_flush(int rank, struct win *win, int at_target)
{
    const enum epoch epoch = load_relaxed(&win->epoch);
    const bool is_locked =
        likely(epoch == EPOCH_LOCK_ALL) ||
        (epoch == EPOCH_LOCK && rank >= 0 && load_relaxed(&win->targets[rank].hold));
    if (unlikely(!is_locked || win->route == ROUTE_MESSAGES))
        return flush_any(rank, win, at_target);
    if (likely(at_target))
        order_accesses(win);
    return progress_now_and_then(win);
}

int lu_win_flush_all(struct win *win, int at_target)
{
    TRY(check_passive(win));
    TRY(epoch_complete_all(win, at_target));
    return progress_now_and_then(win);
}

int lu_win_sync(struct win *win)
{
    memory_barrier();
    return progress_now_and_then(win);
}
