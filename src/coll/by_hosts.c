// Collectives in two levels: among the ranks of each host, and among their leaders.
#include "coll/hosts.h"

static void use_subgroup(struct schedule *schedule, const struct subgroup *subgroup)
{
    schedule_fence(schedule);
    schedule->on = (struct comm *)&subgroup->shape;
    schedule->subgroup = subgroup->ranks;
}

static bool is_leader(const struct hosts *hosts)
{
    return hosts->on_host.shape.rank == 0;
}

// The rank's number in this host's subgroup, or -1 if it is on another host.
static int rank_on_host(const struct hosts *hosts, int rank)
{
    int place = hosts->on_host.shape.size - 1;
    while (place >= 0 && hosts->on_host.ranks[place] != rank)
        place--;
    return place;
}

// The first half of a barrier: each rank hears from its children in a binomial tree, and then tells
// its parent.
static void plan_arrival(struct schedule *schedule)
{
    const struct tree tree = tree_of(schedule->on, 0);
    for (int reach = 1; reach < tree.reach && tree.node + reach < tree.size; reach *= 2)
        schedule_receive(schedule, NO_DATA, tree.node + reach);
    schedule_fence(schedule);
    if (tree.node)
        schedule_send(schedule, NO_DATA, tree.node - tree.reach);
}

int barrier_by_hosts(const struct hosts *hosts, struct comm *comm, struct request_form form)
{
    struct schedule schedule;
    schedule_begin(&schedule, comm);
    use_subgroup(&schedule, &hosts->on_host);
    plan_arrival(&schedule);
    use_subgroup(&schedule, &hosts->leaders);
    if (is_leader(hosts))
        plan_dissemination(&schedule);
    use_subgroup(&schedule, &hosts->on_host);
    plan_bcast_binomial(&schedule, NO_DATA, 0);
    return launch_collective(&schedule, form, COLLECTIVE_barrier, BARRIER_HOSTS, 0);
}

int bcast_by_hosts(const struct hosts *hosts, struct block data, int root, struct comm *comm,
                   struct request_form form)
{
    const int root_on_host = rank_on_host(hosts, root);
    struct schedule schedule;
    schedule_begin(&schedule, comm);
    if (block_bytes(data)) {
        use_subgroup(&schedule, &hosts->on_host);
        if (root_on_host > 0)
            plan_bcast_binomial(&schedule, data, root_on_host);
        use_subgroup(&schedule, &hosts->leaders);
        if (is_leader(hosts))
            plan_bcast_binomial(&schedule, data, hosts->host_of[root]);
        use_subgroup(&schedule, &hosts->on_host);
        if (root_on_host <= 0)
            plan_bcast_binomial(&schedule, data, 0);
    }
    return launch_collective(&schedule, form, COLLECTIVE_bcast, BCAST_HOSTS, block_bytes(data));
}

static void plan_reduce(struct schedule *schedule, const struct subgroup *subgroup,
                        const struct reduction *reduction, int root)
{
    use_subgroup(schedule, subgroup);
    plan_reduce_tree(schedule, reduction, root, reduction_bytes(reduction) > HALVING_BYTES);
}

static void plan_allreduce(struct schedule *schedule, const struct hosts *hosts,
                           struct reduction reduction)
{
    const struct block result = reduction_block(&reduction, reduction.result);
    if (hosts->on_host.shape.size > 1) {
        plan_reduce(schedule, &hosts->on_host, &reduction, 0);
        reduction.own = reduction.result;
    }
    if (is_leader(hosts))
        plan_reduce(schedule, &hosts->leaders, &reduction, EVERY_RANK);
    use_subgroup(schedule, &hosts->on_host);
    plan_bcast_binomial(schedule, result, 0);
}

static void plan_reduce_to_root(struct schedule *schedule, const struct hosts *hosts,
                                struct reduction reduction, int root)
{
    const int root_on_host = rank_on_host(hosts, root);
    const struct block result = reduction_block(&reduction, reduction.result);
    if (is_leader(hosts) && root_on_host != 0)
        reduction.result = schedule_buffer(schedule, reduction.count, reduction.type);
    plan_reduce(schedule, &hosts->on_host, &reduction, 0);
    reduction.own = reduction.result;
    if (is_leader(hosts))
        plan_reduce(schedule, &hosts->leaders, &reduction, hosts->host_of[root]);
    use_subgroup(schedule, &hosts->on_host);
    if (root_on_host > 0 && is_leader(hosts))
        schedule_send(schedule, reduction_block(&reduction, reduction.result), root_on_host);
    if (root_on_host > 0 && hosts->on_host.shape.rank == root_on_host)
        schedule_receive_block(schedule, result, 0);
}

int reduce_by_hosts(const struct hosts *hosts, const struct reduction *reduction, int root,
                    struct comm *comm, struct request_form form)
{
    const int64_t bytes = reduction_bytes(reduction);
    struct schedule schedule;
    schedule_begin(&schedule, comm);
    if (bytes && root == EVERY_RANK)
        plan_allreduce(&schedule, hosts, *reduction);
    else if (bytes)
        plan_reduce_to_root(&schedule, hosts, *reduction, root);
    return root == EVERY_RANK
               ? launch_collective(&schedule, form, COLLECTIVE_allreduce, ALLREDUCE_HOSTS, bytes)
               : launch_collective(&schedule, form, COLLECTIVE_reduce, REDUCE_HOSTS, bytes);
}

// Allocates room for the packed blocks of all ranks, and describes it as one block for each host.
static struct blocks pack_by_host(struct schedule *schedule, const struct hosts *hosts,
                                  const struct blocks *all)
{
    const int count = hosts->leaders.shape.size;
    int64_t *bytes = schedule_allocate(schedule, 2 * (int64_t)count * (int64_t)sizeof *bytes);
    if (!bytes)
        return (struct blocks){0};
    int64_t *starts = bytes + count, total = 0;
    for (int host = 0; host < count; host++) {
        starts[host] = total;
        for (int i = hosts->starts[host]; i < hosts->starts[host + 1]; i++)
            total += block_bytes(block_of(all, hosts->members[i]));
        bytes[host] = total - starts[host];
    }
    return (struct blocks){.buffer = schedule_allocate(schedule, total),
                           .counts = bytes,
                           .displacements = starts,
                           .type = predefined(MPI_BYTE)};
}

static void plan_gather_on_host(struct schedule *schedule, const struct hosts *hosts,
                                struct block own, const struct blocks *all, char *packed)
{
    for (int place = 0; place < hosts->on_host.shape.size; place++) {
        const int64_t bytes = block_bytes(block_of(all, hosts->on_host.ranks[place]));
        if (place)
            schedule_receive_block(schedule, block_of_bytes(packed, bytes), place);
        else
            schedule_copy_block(schedule, block_of_bytes(packed, bytes), own);
        packed = address_at(packed, bytes);
    }
}

static void plan_allgather(struct schedule *schedule, const struct hosts *hosts, struct block own,
                           const struct blocks *all)
{
    const struct blocks packed = pack_by_host(schedule, hosts, all);
    if (!packed.buffer)
        return;
    const struct block ours = block_of(&packed, hosts->own);
    use_subgroup(schedule, &hosts->on_host);
    if (is_leader(hosts)) {
        plan_gather_on_host(schedule, hosts, own, all, ours.start);
        use_subgroup(schedule, &hosts->leaders);
        plan_bruck(schedule, ours, &packed);
    } else {
        schedule_send_block(schedule, own, 0);
    }
    char *next = (char *)packed.buffer;
    use_subgroup(schedule, &hosts->on_host);
    plan_bcast_binomial(schedule, block_of_bytes(next, blocks_bytes(all, schedule->comm->size)), 0);
    schedule_fence(schedule);
    for (int i = 0; i < schedule->comm->size; i++)
        next = schedule_unpack(schedule, block_of(all, hosts->members[i]), next);
}

int allgather_by_hosts(const struct hosts *hosts, struct block own, const struct blocks *all,
                       struct comm *comm, struct request_form form, enum collective which)
{
    struct schedule schedule;
    schedule_begin(&schedule, comm);
    plan_allgather(&schedule, hosts, own, all);
    return launch_collective(&schedule, form, which, ALLGATHER_HOSTS, block_bytes(own));
}
