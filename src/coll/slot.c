// The barrier that ends a round of the slots, which can also combine the ranks' data.
#include "coll/slot.h"

#include "coll/hierarchy.h"
#include "coll/order.h"
#include "core/progress.h"

// Calls `join` for each branching above the ranks from `first` to `end - 1`, from the bottom up. It
// skips subtrees of up to `joined` leaves, which a lower level has done.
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

// The addition releases what each rank has written, and acquires all of it for the last to arrive.
static bool is_last_to_arrive(struct arrival_counter *counter, int expected)
{
    if (atomic_fetch_add_explicit(&counter->arrived, 1, memory_order_acq_rel) + 1 < expected)
        return false;
    store_relaxed(&counter->arrived, 0);
    return true;
}

// These two arrive at one node on each level, for as long as this rank is the last there. They
// return whether it was the last at the top. A reduction must follow the order of the ranks.
static bool arrive_by_locality(const struct shared_area *area)
{
    for (const struct stop *stop = area->path; stop < area->path + area->path_length; stop++)
        if (!is_last_to_arrive(&area->counters[stop->counter], stop->expected))
            return false;
    return true;
}

static bool arrive_in_order(const struct shared_area *area, const struct joining *joining)
{
    const struct order order = order_of(area->size);
    const int leaf = order_leaf(order, area->rank);
    for (int level = 0, joined = 0; joined < order.leaves; level++) {
        const int leaves = (int)min64((int64_t)BRANCHES * (joined ? joined : 1), order.leaves);
        const int first_leaf = leaf & -leaves;
        const int first = order_first_rank(order, first_leaf);
        const int end = order_first_rank(order, first_leaf + leaves);
        // first_leaf is a multiple of BRANCHES, so adding the level gives each node a counter.
        if (!is_last_to_arrive(&area->counters[first_leaf + level],
                               joined ? leaves / joined : end - first))
            return false;
        join_subtree(joining, order, first, end, joined);
        joined = leaves;
    }
    return true;
}

// The last rank's slot signals that all have arrived. A reduction's result is in the same slot, so
// one cache line carries both if the result is small.
static bool all_have_arrived(void *argument)
{
    const struct shared_area *area = argument;
    // Pairs with the release in slots_barrier.
    return load_acquire(&slot_of(area, area->size - 1)->round) == area->slot_round;
}

int slots_barrier(struct shared_area *area, const struct joining *joining)
{
    remote_order_notify();
    if (joining ? arrive_in_order(area, joining) : arrive_by_locality(area)) {
        store_release(&slot_of(area, area->size - 1)->round, area->slot_round);
        area_wake_others(area);
    } else {
        TRY(wait_until(
            &(struct wait){all_have_arrived, area, area->comm, MPI_ANY_SOURCE, MPI_ANY_TAG}));
    }
    remote_order_notified();
    return MPI_SUCCESS;
}
