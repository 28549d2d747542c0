// How the members of a group lie on hosts.
#include "coll/hosts.h"

#include "base/fatal.h"

#include <stdlib.h>

static int node_of(const struct group *group, int rank)
{
    return boot_node_of(group_process(group, rank));
}

static int by_node(const void *first, const void *second, void *group)
{
    const int rank = *(const int *)first, other = *(const int *)second;
    const int node = node_of(group, rank), other_node = node_of(group, other);
    return node != other_node ? (node > other_node) - (node < other_node) : rank - other;
}

// Each host's first member comes with its number of members.
struct host {
    int leader, start, size;
};

static int by_leader(const void *first, const void *second)
{
    return ((const struct host *)first)->leader - ((const struct host *)second)->leader;
}

// In the order of their leaders, which is the order of reductions. Returns how many there are.
static int list_hosts(const struct group *group, int *sorted, struct host *list)
{
    for (int rank = 0; rank < group->size; rank++)
        sorted[rank] = rank;
    qsort_r(sorted, group->size, sizeof *sorted, by_node, (void *)group);
    int count = 0;
    for (int i = 0; i < group->size; i++) {
        if (!i || node_of(group, sorted[i]) != node_of(group, sorted[i - 1]))
            list[count++] = (struct host){sorted[i], i, 0};
        list[count - 1].size++;
    }
    qsort(list, count, sizeof *list, by_leader);
    return count;
}

static struct hosts *lay_out(const struct group *group, const int *sorted, const struct host *list,
                             int count)
{
    struct hosts *hosts =
        allocate_or_die(sizeof *hosts + (group->size + 2 * (size_t)count + 1) * sizeof(int));
    int *members = (int *)(hosts + 1), *leaders = members + group->size, *starts = leaders + count;
    *hosts = (struct hosts){.are_in_order = true, .members = members, .starts = starts};
    for (int host = 0, next = 0; host < count; starts[++host] = next) {
        leaders[host] = list[host].leader;
        for (int i = 0; i < list[host].size; i++, next++) {
            members[next] = sorted[list[host].start + i];
            hosts->are_in_order &= members[next] == next;
            if (members[next] != group->rank)
                continue;
            hosts->near = (struct team){{.rank = i, .size = list[host].size}, &members[next - i]};
            hosts->own = host;
        }
    }
    hosts->leaders = (struct team){{.rank = hosts->own, .size = count}, leaders};
    return hosts;
}

// Where another job's ranks are, we do not know. Such a group counts as being on one host.
static rarely_called struct hosts *find_hosts(struct group *group)
{
    int *sorted = allocate_or_die(group->size * sizeof *sorted);
    struct host *list = allocate_or_die(group->size * sizeof *list);
    const int count = group_is_of_own_job(group) ? list_hosts(group, sorted, list) : 1;
    struct hosts *found = count > 1 && count < group->size ? lay_out(group, sorted, list, count)
                                                           : allocate_or_die(sizeof *found);
    free(sorted);
    free(list);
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
