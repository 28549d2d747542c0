// A window.
//
// An origin does its own work on the target's memory, inside the call that asks for it, wherever it
// can get at that memory. Only where it cannot does it send the work to the target's service.
#pragma once

#include "core/comm.h"
#include "object/attribute.h"
#include "object/error.h"
#include "rma/fair_lock.h"
#include "transport/shm/shm.h"

#define WIN_ASSERTIONS \
    (MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED)

// How origins get at a window's memory; the same on all its ranks.
enum route { ROUTE_MAPPED, ROUTE_SINGLE_COPY, ROUTE_MESSAGES };

// The access epoch that is open. Those from EPOCH_FENCE on admit every target.
enum epoch {
    EPOCH_NONE,
    EPOCH_AFTER_FENCE, // it becomes EPOCH_FENCE if an access follows
    EPOCH_START,
    EPOCH_LOCK,
    EPOCH_FENCE,
    EPOCH_LOCK_ALL,
};

// What admits us to one target.
enum hold { HOLD_NONE, HOLD_STARTED, HOLD_UNCHECKED, HOLD_SHARED, HOLD_EXCLUSIVE };

// Tags on the window's own communicator. Its desk has the rest.
enum { TAG_POST, TAG_COMPLETE };

// What we know of one rank.
struct target {
    uintptr_t base; // in our address space if the route is ROUTE_MAPPED, and else in the target's
    int64_t size;
    _Atomic int64_t disp_unit; // place_at_once may look at it while a contact is made
    uint64_t mapped_limit;     // 1 more than the size if the route is ROUTE_MAPPED, and else 0
    _Atomic int *lane;         // ours, among those of its control
    struct fair_lock *update_lock;
    _Atomic enum hold hold;
    struct contact *_Atomic contact; // on ROUTE_MESSAGES
};

enum { INSTRUCTION_LANES = 8 };

// What one rank shows to the others, in shared memory. All zeros is a valid start.
struct control {
    struct fair_lock epoch_lock;  // MPI_Win_lock takes it
    struct fair_lock update_lock; // makes accumulates atomic: see accumulate.c
    struct fair_lock region_lock;
    struct region_table {
        struct shm_block block;
        size_t bytes;
    } regions; // what is attached to a dynamic window
    _Atomic int waiting_threads;
    _Atomic int ranks_gone; // only rank 0's is used
    struct lane {
        _Atomic int instructions; // atomic instructions that origins are about to run
    } line_aligned lanes[INSTRUCTION_LANES];
};

struct win {
    struct object object;
    struct comm *comm; // its own duplicate
    struct target *targets;
    struct control *controls; // only our own, if it is spread
    enum route route;
    bool is_spread; // over several hosts; the route is then ROUTE_MESSAGES
    _Atomic enum epoch epoch;
    _Atomic bool has_loose_puts; // no barrier has followed them; it stays set if threads share it
    bool has_own_lane;           // no other rank shares it
    unsigned polling_calls;      // see pace.h

    struct lock lock; // guards the opening of epochs, the count of locks, and contacts
    int locked_targets;
    enum hold hold_on_all;     // in EPOCH_LOCK_ALL
    struct partners *started;  // in EPOCH_START
    struct partners *exposure; // between MPI_Win_post and its wait

    struct shm_block block; // the controls, then the memory of an allocated window
    int64_t block_bytes;
    bool is_contiguous;      // each rank's memory follows the previous one's
    struct service *service; // these two on ROUTE_MESSAGES
    struct contact *_Atomic contacts;

    void *base; // these are handed out as attributes
    MPI_Aint size;
    int disp_unit, flavor, model;

    struct info *hints;
    struct attributes attributes;
    struct errhandler *errhandler;
    char name[MPI_MAX_OBJECT_NAME];
};

extern struct object_class win_class;

static inline bool win_is_allocated(const struct win *win)
{
    return win->flavor == MPI_WIN_FLAVOR_ALLOCATE || win->flavor == MPI_WIN_FLAVOR_SHARED;
}

static inline struct control *win_own_control(const struct win *win)
{
    return &win->controls[win->is_spread ? 0 : win->comm->rank];
}

// Whether the rank's memory is in our address space.
static inline bool win_is_at_hand(const struct win *win, int rank)
{
    return win->route == ROUTE_MAPPED || rank == win->comm->rank;
}

// Names the window in events; the same on all its ranks.
static inline int64_t win_number(const struct win *win)
{
    return (int64_t)win->comm->id;
}
