// Finds which ranks of a group share a host.
#include "coll/hosts.h"

#include "base/fatal.h"
#include "coll/coll.h"

#include <stdlib.h>

static int node_of(const struct group *group, int rank)
{
    return boot_node_of(group_process(group, rank));
}

static int by_key(const void *first, const void *second, void *keys)
{
    const int rank = *(const int *)first, other = *(const int *)second, *key = keys;
    return key[rank] != key[other] ? key[rank] - key[other] : rank - other;
}

static bool starts_host(const struct group *group, const int *members, int i)
{
    return !i || node_of(group, members[i]) != node_of(group, members[i - 1]);
}

// Lists the ranks host by host, and returns the number of hosts. The hosts are in the order of
// their leaders, which is the order in which reductions combine them.
static int sort_by_host(const struct group *group, int *members)
{
    int *keys = allocate_or_die(group->size * sizeof *keys), count = 0;
    for (int rank = 0; rank < group->size; rank++) {
        members[rank] = rank;
        keys[rank] = node_of(group, rank);
    }
    qsort_r(members, group->size, sizeof *members, by_key, keys);
    for (int i = 0; i < group->size; i++) { // each rank's key becomes its leader
        count += starts_host(group, members, i);
        keys[members[i]] = starts_host(group, members, i) ? members[i] : keys[members[i - 1]];
    }
    qsort_r(members, group->size, sizeof *members, by_key, keys);
    free(keys);
    return count;
}

static struct hosts *describe_hosts(const struct group *group, const int *sorted, int count)
{
    struct hosts *hosts =
        allocate_or_die(sizeof *hosts + (group->size + 2 * (size_t)count + 1) * sizeof(int));
    int *members = (int *)(hosts + 1), *leaders = members + group->size, *starts = leaders + count;
    *hosts = (struct hosts){.are_in_order = true, .members = members, .starts = starts};
    for (int i = 0, host = -1; i < group->size; i++) {
        members[i] = sorted[i];
        hosts->are_in_order &= members[i] == i;
        if (starts_host(group, members, i))
            leaders[++host] = members[i];
        starts[host + 1] = i + 1;
        if (members[i] == group->rank) {
            hosts->on_host = (struct subgroup){{.rank = i - starts[host]}, &members[starts[host]]};
            hosts->own = host;
        }
    }
    hosts->on_host.shape.size = starts[hosts->own + 1] - starts[hosts->own];
    hosts->leaders = (struct subgroup){{.rank = hosts->own, .size = count}, leaders};
    return hosts;
}

// The hosts of another job's ranks are unknown, so a group with such ranks counts as one host.
static rarely_called struct hosts *find_hosts(struct group *group)
{
    int *sorted = allocate_or_die(group->size * sizeof *sorted);
    const int count = group_is_of_own_job(group) ? sort_by_host(group, sorted) : 1;
    struct hosts *found = count > 1 && count < group->size ? describe_hosts(group, sorted, count)
                                                           : allocate_or_die(sizeof *found);
    free(sorted);
    struct hosts *earlier = NULL;
    if (atomic_compare_exchange_strong(&group->hosts, &earlier, found))
        return found;
    free(found);
    return earlier;
}

const struct hosts *hosts_of(struct comm *comm)
{
    if (comm_is_inter(comm))
        return NULL;
    const struct hosts *hosts = load_acquire(&comm->group->hosts); // pairs with find_hosts
    if (!hosts)
        hosts = find_hosts(comm->group);
    return hosts->members ? hosts : NULL;
}

int hosts_find(const struct hosts *hosts, const struct comm *comm, int rank)
{
    int host = 0;
    while (node_of(comm->group, hosts->leaders.ranks[host]) != node_of(comm->group, rank))
        host++;
    return host;
}

int coll_spans_hosts(struct comm *comm, bool *spans_hosts)
{
    *spans_hosts = !group_is_local(comm->group);
    return coll_allreduce(comm, MPI_IN_PLACE, spans_hosts, 1, MPI_C_BOOL, MPI_LOR);
}
