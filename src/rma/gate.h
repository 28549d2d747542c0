// The gate of a window that spans hosts: it keeps MPI_Win_lock_all and exclusive locks apart.
//
// The whole window is open to one of the two at a time. MPI_Win_lock_all passes the gate in the
// mode MODE_SHARED and locks no target. An exclusive lock passes it in MODE_EXCLUSIVE, and then
// locks its target. So neither ever holds a part of what the other waits for.
//
// The ranks form a binomial tree. Each gets its permission from its parent, and keeps it until the
// root recalls it to change the mode, so a program that uses one mode sends no further message.
// A rank's service runs its part, for the rank's own threads and for its children.
#pragma once

#include "base/list.h"
#include "rma/letter.h"

struct gate {
    struct win *win;
    bool is_open, is_recalled;
    enum lock_mode mode;                   // if it is open
    int own_holders;                       // epochs of this rank's that have passed
    uint32_t open_children, told_children; // bit k is the rank 2^k above; told of the recall
    struct list waiting;
    enum { ASKED_NOT, ASKED, ASKED_URGENTLY } asked[2]; // of the parent, by mode
};

void gate_init(struct gate *gate, struct win *win);
// Takes a letter with one of the gate's errands.
int gate_take(struct gate *gate, enum errand errand, int origin, int tag);

// Of a pair of errands, the one for this mode.
static inline enum errand errand_in_mode(enum errand for_exclusive, enum lock_mode mode)
{
    return for_exclusive + (mode == MODE_SHARED);
}
