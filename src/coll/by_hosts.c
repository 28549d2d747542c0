// Collectives in two levels: among the ranks of each host, and among their leaders.
#include "coll/hosts.h"

static void turn_to(struct schedule *schedule, const struct team *team)
{
    schedule_fence(schedule);
    schedule->on = (struct comm *)&team->shape;
    schedule->team = team->ranks;
}

static bool is_leader(const struct hosts *hosts)
{
    return hosts->near.shape.rank == 0;
}

// -1 if the rank is on another host.
static int place_nearby(const struct hosts *hosts, int rank)
{
    int place = hosts->near.shape.size - 1;
    while (place >= 0 && hosts->near.ranks[place] != rank)
        place--;
    return place;
}

// Each waits for its part of a binomial tree, and then tells its parent.
static void plan_arrival(struct schedule *schedule)
{
    const struct tree tree = tree_of(schedule->on, 0);
    for (int reach = 1; reach < tree.reach && tree.node + reach < tree.size; reach *= 2)
        schedule_receive(schedule, NULL, 0, predefined(MPI_BYTE), tree.node + reach);
    schedule_fence(schedule);
    if (tree.node)
        schedule_send(schedule, NULL, 0, predefined(MPI_BYTE), tree.node - tree.reach);
}

int barrier_by_hosts(const struct hosts *hosts, struct comm *comm, struct request_form form)
{
    struct schedule schedule;
    schedule_begin(&schedule, comm);
    turn_to(&schedule, &hosts->near);
    plan_arrival(&schedule);
    turn_to(&schedule, &hosts->leaders);
    if (is_leader(hosts))
        plan_dissemination(&schedule);
    turn_to(&schedule, &hosts->near);
    plan_bcast_binomial(&schedule, block_of_bytes(NULL, 0), 0);
    return launch_collective(&schedule, form, COLLECTIVE_barrier, BARRIER_HOSTS, 0);
}

static void plan_bcast(struct schedule *schedule, const struct hosts *hosts, struct block data,
                       int root)
{
    const int nearby_root = place_nearby(hosts, root);
    turn_to(schedule, &hosts->near);
    if (nearby_root > 0)
        plan_bcast_binomial(schedule, data, nearby_root);
    turn_to(schedule, &hosts->leaders);
    if (is_leader(hosts))
        plan_bcast_binomial(schedule, data, hosts_find(hosts, schedule->comm, root));
    turn_to(schedule, &hosts->near);
    if (nearby_root <= 0)
        plan_bcast_binomial(schedule, data, 0);
}

int bcast_by_hosts(const struct hosts *hosts, struct block data, int root, struct comm *comm,
                   struct request_form form)
{
    struct schedule schedule;
    schedule_begin(&schedule, comm);
    if (block_bytes(data))
        plan_bcast(&schedule, hosts, data, root);
    return launch_collective(&schedule, form, COLLECTIVE_bcast, BCAST_HOSTS, block_bytes(data));
}

static void plan_reduce(struct schedule *schedule, const struct team *team,
                        const struct reduction *reduction, int root)
{
    turn_to(schedule, team);
    if (reduction_bytes(reduction) > HALVING_BYTES)
        plan_reduce_halving(schedule, reduction, root);
    else
        plan_reduce_whole(schedule, reduction, root);
}

static void plan_allreduce(struct schedule *schedule, const struct hosts *hosts,
                           struct reduction reduction)
{
    const struct block result = block_at(reduction.result, reduction.count, reduction.type);
    if (hosts->near.shape.size > 1) {
        plan_reduce(schedule, &hosts->near, &reduction, 0);
        reduction.own = reduction.result;
    }
    if (is_leader(hosts))
        plan_reduce(schedule, &hosts->leaders, &reduction, EVERY_RANK);
    turn_to(schedule, &hosts->near);
    plan_bcast_binomial(schedule, result, 0);
}

static void plan_reduce_to_root(struct schedule *schedule, const struct hosts *hosts,
                                struct reduction reduction, int root)
{
    const int nearby_root = place_nearby(hosts, root);
    const struct block result = block_at(reduction.result, reduction.count, reduction.type);
    if (is_leader(hosts) && nearby_root != 0)
        reduction.result = schedule_buffer(schedule, reduction.count, reduction.type);
    plan_reduce(schedule, &hosts->near, &reduction, 0);
    reduction.own = reduction.result;
    if (is_leader(hosts))
        plan_reduce(schedule, &hosts->leaders, &reduction, hosts_find(hosts, schedule->comm, root));
    turn_to(schedule, &hosts->near);
    if (nearby_root > 0 && is_leader(hosts))
        schedule_send(schedule, reduction.result, reduction.count, reduction.type, nearby_root);
    if (nearby_root > 0 && hosts->near.shape.rank == nearby_root)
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

// The blocks of all ranks, packed host by host: one block for each host.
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

static void plan_gather_nearby(struct schedule *schedule, const struct hosts *hosts,
                               struct block own, const struct blocks *all, char *packed)
{
    for (int place = 0; place < hosts->near.shape.size; place++) {
        const int64_t bytes = block_bytes(block_of(all, hosts->near.ranks[place]));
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
    turn_to(schedule, &hosts->near);
    if (is_leader(hosts)) {
        plan_gather_nearby(schedule, hosts, own, all, ours.start);
        turn_to(schedule, &hosts->leaders);
        plan_bruck(schedule, ours, &packed);
    } else {
        schedule_send_block(schedule, own, 0);
    }
    char *next = (char *)packed.buffer;
    turn_to(schedule, &hosts->near);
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
