// MPI_Bcast.
#include "coll/coll.h"
#include "coll/coll_api.h"
#include "coll/hierarchy.h"
#include "coll/hosts.h"
#include "coll/shared.h"

enum { SMALL_BYTES = 256 }; // up to this size, one more send costs the root less than another hop

void plan_bcast_binomial(struct schedule *schedule, struct block data, int root)
{
    const struct tree tree = tree_of(schedule->on, root);
    if (tree.node) {
        schedule_receive(schedule, data, tree_rank(tree, tree.node - tree.reach));
        if (tree.reach > 1)
            schedule_fence(schedule);
    }
    for (int reach = tree.reach / 2; reach; reach /= 2)
        if (tree.node + reach < tree.size)
            schedule_send(schedule, data, tree_rank(tree, tree.node + reach));
}

static always_inline void plan_linear(struct schedule *schedule, struct block data, int root)
{
    const struct comm *comm = schedule->on;
    if (comm->rank != root)
        schedule_receive_block(schedule, data, root);
    for (int distance = 1; comm->rank == root && distance < comm->size; distance++)
        schedule_send_block(schedule, data, rank_after(comm, distance));
}

void plan_bcast_locally(struct schedule *schedule, struct block data)
{
    struct comm *comm = schedule->on;
    schedule_fence(schedule);
    schedule->on = comm->local;
    plan_bcast_binomial(schedule, data, 0);
    schedule->on = comm;
}

static void plan_inter(struct schedule *schedule, struct block data, int root)
{
    if (root == MPI_ROOT)
        schedule_send_block(schedule, data, 0);
    if (root < 0)
        return;
    if (schedule->on->rank == 0)
        schedule_receive_block(schedule, data, root);
    plan_bcast_locally(schedule, data);
}

static always_inline void plan_bcast(struct schedule *schedule, struct block data, int root,
                                     int algorithm)
{
    if (!block_bytes(data))
        return;
    if (comm_is_inter(schedule->on))
        plan_inter(schedule, data, root);
    else if (algorithm == BCAST_LINEAR)
        plan_linear(schedule, data, root);
    else
        plan_bcast_binomial(schedule, data, root);
}

static int choose_messages(const struct comm *comm, int64_t bytes)
{
    const bool linear = comm->size <= FEW_RANKS && bytes <= SMALL_BYTES && !comm_is_inter(comm);
    return linear ? BCAST_LINEAR : BCAST_BINOMIAL;
}

void coll_plan_bcast(struct schedule *schedule, void *data, int64_t bytes, int root)
{
    schedule_fence(schedule);
    plan_bcast(schedule, block_of_bytes(data, bytes), root, choose_messages(schedule->on, bytes));
    schedule_fence(schedule);
}

int lu_bcast(void *buffer, int64_t count, struct datatype *datatype, int root, struct comm *comm,
             struct request_form form)
{
    const struct block data = block_at(buffer, count, datatype);
    const int64_t bytes = block_bytes(data);
    int algorithm = algorithm_wanted(comm, COLLECTIVE_bcast, form);
    const struct hosts *hosts = hosts_for(comm, &algorithm, BCAST_HOSTS);
    if (hosts)
        return bcast_by_hosts(hosts, data, root, comm, form);

    // With two or three ranks, the extra copy into shared memory outweighs what it saves.
    const bool shared =
        algorithm ? algorithm == BCAST_SLOTS : comm->size > 3 && bytes > setting(bcast_slots_above);
    struct shared_area *area =
        shared && !comm_is_inter(comm) ? area_for_call(comm, form, bytes, algorithm) : NULL;
    if (area) {
        RUNNING(comm, form, COLLECTIVE_bcast, BCAST_SLOTS, bytes);
        return shared_bcast(area, data, root);
    }
    if (!algorithm && domains_of(comm))
        return bcast_by_hosts(domains_of(comm), data, root, comm, form);
    if (!algorithm || shared)
        algorithm = choose_messages(comm, bytes);
    struct schedule schedule;
    begin_one_way(&schedule, comm, form, COLLECTIVE_bcast, algorithm, bytes, true);
    plan_bcast(&schedule, data, root, algorithm);
    return schedule_launch(&schedule, form);
}

int coll_bcast(struct comm *comm, void *data, int64_t bytes, int root)
{
    return lu_bcast(data, bytes, predefined(MPI_BYTE), root, comm, BLOCKING);
}
