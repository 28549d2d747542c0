// One rank's part of a window's gate. Letters between two ranks arrive in order.
#include "rma/gate.h"

#include "base/fatal.h"
#include "core/p2p.h"
#include "rma/desk.h"

#include <assert.h>
#include <stdlib.h>

// A thread of this rank, or a child.
struct waiter {
    struct list link;
    int origin, reply_tag;
    enum lock_mode mode;
    bool is_urgent; // it may pass though the permission has been recalled
};

void gate_init(struct gate *gate, struct win *win)
{
    *gate = (struct gate){.win = win,
                          .is_open = win->comm->rank == 0,
                          .mode = MODE_SHARED,
                          .waiting = LIST_EMPTY(gate->waiting)};
}

static int own_rank(const struct gate *gate)
{
    return gate->win->comm->rank;
}

static int parent_rank(const struct gate *gate)
{
    return own_rank(gate) & (own_rank(gate) - 1);
}

// A service must not wait, so the data has to outlive the call.
static int post(const struct gate *gate, const void *data, int64_t bytes, int rank, int tag)
{
    struct request *send;
    TRY(p2p_isend(gate->win->comm, TRAFFIC_USER, data, bytes, predefined(MPI_BYTE), rank, tag,
                  &send));
    return request_abandon(send);
}

static int post_errand(const struct gate *gate, enum errand errand, int rank)
{
#define LETTER(name) [name] = {.errand = (name) }
    static const struct letter_header letters[] = {
        LETTER(ERRAND_ENTER_ALONE), LETTER(ERRAND_ENTER_ALL),  LETTER(ERRAND_HURRY_ALONE),
        LETTER(ERRAND_HURRY_ALL),   LETTER(ERRAND_OPEN_ALONE), LETTER(ERRAND_OPEN_ALL),
        LETTER(ERRAND_RECALL),      LETTER(ERRAND_LEAVE)};
    return post(gate, &letters[errand], sizeof *letters, rank, TAG_DESK);
}

// A rank that holds one exclusive lock cannot give the permission back before it has the next.
static bool may_pass(const struct gate *gate, const struct waiter *waiter)
{
    return gate->is_open && gate->mode == waiter->mode &&
           (!gate->is_recalled || waiter->is_urgent ||
            (waiter->origin == own_rank(gate) && gate->own_holders));
}

static int admit_waiters(struct gate *gate)
{
    list_for_each_safe (link, &gate->waiting) {
        struct waiter *waiter = container_of(link, struct waiter, link);
        if (!may_pass(gate, waiter))
            continue;
        const int origin = waiter->origin, tag = waiter->reply_tag;
        list_remove(link);
        free(waiter);
        if (origin == own_rank(gate)) {
            gate->own_holders++;
            TRY(post(gate, NULL, 0, origin, tag));
        } else {
            gate->open_children |= origin - own_rank(gate);
            TRY(post_errand(gate, errand_in_mode(ERRAND_OPEN_ALONE, gate->mode), origin));
        }
    }
    return MPI_SUCCESS;
}

static int recall_from_children(struct gate *gate)
{
    for (uint32_t left = gate->open_children & ~gate->told_children; left; left &= left - 1)
        TRY(post_errand(gate, ERRAND_RECALL, own_rank(gate) + (1 << __builtin_ctz(left))));
    gate->told_children = gate->open_children;
    return MPI_SUCCESS;
}

static bool is_vacant(const struct gate *gate)
{
    return !gate->own_holders && !gate->open_children;
}

// Those who wait when a mode begins all pass, so neither mode keeps the other out for good.
static int advance_root(struct gate *gate)
{
    for (;;) {
        TRY(admit_waiters(gate));
        gate->is_recalled = !list_is_empty(&gate->waiting);
        if (!gate->is_recalled)
            return MPI_SUCCESS;
        if (!is_vacant(gate))
            return recall_from_children(gate);
        gate->mode = gate->mode == MODE_SHARED ? MODE_EXCLUSIVE : MODE_SHARED;
        gate->is_recalled = false;
    }
}

static int ask_parent(struct gate *gate, const struct waiter *waiter)
{
    const enum lock_mode mode = waiter->mode;
    if (gate->is_open && gate->mode == mode) // it is asked for once it has been given back
        return MPI_SUCCESS;
    if (gate->asked[mode] == ASKED_NOT) {
        gate->asked[mode] = ASKED;
        TRY(post_errand(gate, errand_in_mode(ERRAND_ENTER_ALONE, mode), parent_rank(gate)));
    }
    if (gate->asked[mode] == ASKED && waiter->is_urgent) {
        gate->asked[mode] = ASKED_URGENTLY;
        TRY(post_errand(gate, errand_in_mode(ERRAND_HURRY_ALONE, mode), parent_rank(gate)));
    }
    return MPI_SUCCESS;
}

static int advance_below_root(struct gate *gate)
{
    TRY(admit_waiters(gate));
    if (gate->is_recalled && is_vacant(gate)) {
        gate->is_open = gate->is_recalled = false;
        TRY(post_errand(gate, ERRAND_LEAVE, parent_rank(gate)));
    }
    if (gate->is_recalled)
        TRY(recall_from_children(gate));
    list_for_each (link, &gate->waiting)
        TRY(ask_parent(gate, container_of(link, struct waiter, link)));
    return MPI_SUCCESS;
}

static void add_waiter(struct gate *gate, enum lock_mode mode, int origin, int tag)
{
    struct waiter *waiter = allocate_or_die(sizeof *waiter);
    *waiter = (struct waiter){.origin = origin, .reply_tag = tag, .mode = mode};
    list_append(&gate->waiting, &waiter->link);
}

// It may have passed meanwhile.
static void hurry_waiter(struct gate *gate, enum lock_mode mode, int origin, int tag)
{
    list_for_each (link, &gate->waiting) {
        struct waiter *waiter = container_of(link, struct waiter, link);
        waiter->is_urgent |=
            waiter->origin == origin && waiter->reply_tag == tag && waiter->mode == mode;
    }
}

static void open_gate(struct gate *gate, enum lock_mode mode)
{
    assert(!gate->is_open);
    gate->is_open = true;
    gate->mode = mode;
    gate->asked[mode] = ASKED_NOT;
}

static void remove_holder(struct gate *gate, int origin)
{
    const uint32_t child = origin - own_rank(gate);
    assert(child ? (gate->told_children & child) != 0 : gate->own_holders > 0);
    gate->own_holders -= !child;
    gate->open_children &= ~child;
    gate->told_children &= ~child;
}

int gate_take(struct gate *gate, enum errand errand, int origin, int tag)
{
    const bool is_for_all =
        errand == ERRAND_ENTER_ALL || errand == ERRAND_HURRY_ALL || errand == ERRAND_OPEN_ALL;
    const enum lock_mode mode = is_for_all ? MODE_SHARED : MODE_EXCLUSIVE;
    if (errand == errand_in_mode(ERRAND_ENTER_ALONE, mode))
        add_waiter(gate, mode, origin, tag);
    else if (errand == errand_in_mode(ERRAND_HURRY_ALONE, mode))
        hurry_waiter(gate, mode, origin, tag);
    else if (errand == errand_in_mode(ERRAND_OPEN_ALONE, mode))
        open_gate(gate, mode);
    else if (errand == ERRAND_RECALL)
        gate->is_recalled = true;
    else
        remove_holder(gate, origin);
    return own_rank(gate) ? advance_below_root(gate) : advance_root(gate);
}
