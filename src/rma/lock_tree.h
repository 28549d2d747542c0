// A lock on a whole window that spans hosts, which keeps MPI_Win_lock_all and exclusive locks
// apart. Private to this folder.
//
// Any number of ranks may hold it, but all in the same mode. MPI_Win_lock_all takes it in
// MODE_SHARED and locks no target. An exclusive MPI_Win_lock takes it in MODE_EXCLUSIVE and then
// locks its target. Neither kind ever holds a part of what the other waits for.
//
// The ranks form a binomial tree. Each gets a grant from its parent, for its own threads and its
// children, and keeps the grant until the root recalls it to change the mode. A program that uses
// only one mode therefore sends no message between ranks after its first lock.
#pragma once

#include "core/active_message.h"
#include "rma/fair_lock.h"

// One rank's node of the tree. Only active-message handlers touch it.
struct lock_tree {
    bool has_grant, is_recalled;
    enum lock_mode mode; // of the grant
    int own_holders;     // epochs of this rank that hold the lock
    // In these sets, bit k stands for the child whose rank is 2^k above ours.
    uint32_t granted_children, recalled_children;
    struct list waiters;
    enum { ASKED_NOT, ASKED, ASKED_URGENTLY } asked[2]; // what the parent has been sent, by mode
};

void lock_tree_init(struct win *win);
int lock_tree_acquire(struct win *win, enum lock_mode mode);
int lock_tree_release(struct win *win);

// Their `context` argument is the window.
am_handler lock_tree_handle_acquire, lock_tree_handle_make_urgent, lock_tree_handle_grant,
    lock_tree_handle_recall, lock_tree_handle_release;
