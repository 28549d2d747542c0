// What the two modes of synchronization share.
#pragma once

#include "rma/contact.h"

// Orders this thread's earlier loads and stores before its later ones, for all processes.
static inline void memory_barrier(void)
{
#ifdef __SANITIZE_THREAD__ // which knows no fences
    static _Atomic int word;
    atomic_fetch_add(&word, 1);
#else
    atomic_thread_fence(memory_order_seq_cst);
#endif
}

// Keeps our later accesses from overtaking our earlier ones.
static inline void order_accesses(struct win *win)
{
#ifdef __x86_64__ // Only a plain store can be overtaken, and an accumulate ends with an atomic one.
    if (!load_relaxed(&win->has_loose_puts))
        return;
    if (!threads_are_concurrent)
        store_relaxed(&win->has_loose_puts, false);
#endif
    memory_barrier();
}

// Returns once our accesses to the target have taken effect there, or else only here. All but gets
// by messages have done that when their calls return.
static inline int epoch_complete(struct win *win, int rank, bool at_target)
{
    if (at_target)
        order_accesses(win);
    return unlikely(win->route == ROUTE_MESSAGES) ? contact_confirm(win, rank, at_target)
                                                  : MPI_SUCCESS;
}

static inline int epoch_complete_all(struct win *win, bool at_target)
{
    if (at_target)
        order_accesses(win);
    return unlikely(win->route == ROUTE_MESSAGES) ? contacts_confirm(win, at_target) : MPI_SUCCESS;
}

// An access to a target that is not yet known to be admitted.
int epoch_admit(struct win *win, int rank);

// An error, unless no access epoch is open that a new one would overlap.
int epoch_check_closed(const struct win *win);
// Makes that check, and opens the new one.
int epoch_open(struct win *win, enum epoch epoch);
// An error if an epoch is open, of access or exposure, that MPI_Win_fence cannot end.
int epoch_check_fence_only(const struct win *win);
