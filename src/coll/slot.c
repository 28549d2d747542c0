// Meeting at a board's slots.
#include "coll/slot.h"

#include "coll/order.h"
#include "core/progress.h"

enum { BRANCHES = 8 };

// Joins the subtree of these ranks, in which subtrees of `joined` leaves are joined already.
static void join_subtree(const struct joining *joining, struct order order, int first, int end,
                         int joined)
{
    const int leaves = order_leaf(order, end) - order_leaf(order, first);
    if (end - first == 1 || (joined && leaves <= joined))
        return;
    const int middle = order_middle(order, first, end);
    join_subtree(joining, order, first, middle, joined);
    join_subtree(joining, order, middle, end, joined);
    joining->join(joining, middle - 1, end - 1);
}

// Each arrival releases what it has written, and the last one acquires it all.
static bool is_last_to_arrive(struct junction *junction, int expected)
{
    if (atomic_fetch_add_explicit(&junction->arrived, 1, memory_order_acq_rel) + 1 < expected)
        return false;
    store_relaxed(&junction->arrived, 0);
    return true;
}

// Returns whether we were the last to arrive at the top.
static bool climb(const struct board *board, const struct joining *joining)
{
    const struct order order = order_of(board->size);
    const int leaf = order_leaf(order, board->rank);
    for (int level = 0, joined = 0; joined < order.leaves; level++) {
        const int leaves = (int)min64((int64_t)BRANCHES * (joined ? joined : 1), order.leaves);
        const int first_leaf = leaf & -leaves;
        const int first = order_first_rank(order, first_leaf);
        const int end = order_first_rank(order, first_leaf + leaves);
        if (!is_last_to_arrive(&board->junctions[first_leaf + level],
                               joined ? leaves / joined : end - first))
            return false;
        if (joining)
            join_subtree(joining, order, first, end, joined);
        joined = leaves;
    }
    return true;
}

// The last rank's slot says that all have come, so one line can carry a small result too.
static bool all_have_come(void *argument)
{
    const struct board *board = argument;
    // Pairs with the release in slots_meet.
    return load_acquire(&slot_of(board, board->size - 1)->round) == board->slot_round;
}

void slots_meet(struct board *board, const struct joining *joining)
{
    if (climb(board, joining)) {
        store_release(&slot_of(board, board->size - 1)->round, board->slot_round);
        board_wake_others(board);
        return;
    }
    wait_until(&(struct wait){.is_over = all_have_come,
                              .argument = board,
                              .comm = board->comm,
                              .peer = MPI_ANY_SOURCE,
                              .tag = MPI_ANY_TAG});
}
