// Meeting at a board.
#include "coll/board.h"
#include "coll/choice.h"
#include "coll/junction.h"
#include "coll/order.h"
#include "core/progress.h"

enum { BRANCHES = 8 };

// Waits for the slots from `rank` on.
struct meeting {
    struct wait wait;
    const struct board *board;
    int rank;
    bool is_flat;
};

static always_inline bool all_have_come(void *argument)
{
    struct meeting *meeting = argument;
    const struct board *board = meeting->board;
    for (; meeting->rank < board->comm->size; meeting->rank++) {
        // Pairs with the release in mark_ready.
        if (load_acquire(&board_slot(board, meeting->rank)->round) != board->round) {
            meeting->wait.peer = meeting->is_flat ? meeting->rank : MPI_ANY_SOURCE;
            return false;
        }
    }
    return true;
}

static always_inline void await_slots(const struct board *board, int first, bool is_flat)
{
    struct meeting meeting = {
        {.is_over = all_have_come, .argument = &meeting, .comm = board->comm, .tag = MPI_ANY_TAG},
        board,
        first,
        is_flat};
    if (!all_have_come(&meeting))
        wait_until(&meeting.wait);
}

static void mark_ready(const struct board *board, int rank)
{
    store_release(&board_slot(board, rank)->round, board->round);
}

static void wake_others(const struct comm *comm)
{
    for (int rank = 0; rank < comm->size; rank++)
        if (rank != comm->rank)
            shm_wake(group_process(comm->group, rank));
}

// Waking comes last, so that a sleeper is woken only once it can go on.
void board_meet_flat(struct board *board)
{
    mark_ready(board, board->comm->rank);
    await_slots(board, 0, true);
    wake_others(board->comm);
}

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
    const struct order order = order_of(board->comm->size);
    const int leaf = order_leaf(order, board->comm->rank);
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
void board_meet_in_tree(struct board *board, const struct joining *joining)
{
    const int last = board->comm->size - 1;
    if (climb(board, joining)) {
        mark_ready(board, last);
        wake_others(board->comm);
    } else {
        await_slots(board, last, false);
    }
}

void board_meet(struct board *board)
{
    if (board->comm->size <= FEW_RANKS)
        board_meet_flat(board);
    else
        board_meet_in_tree(board, NULL);
}
