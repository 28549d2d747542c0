// Builds the tree of a barrier's counters so that ranks which share a cache meet first, then those
// of a NUMA node, and then those of a socket. Only one rank of each then touches a distant line.
#include "coll/hierarchy.h"

#include "base/fatal.h"
#include "coll/coll.h"
#include "coll/hosts.h"
#include "mpit/settings.h"
#include "os/os.h"

#include <stdlib.h>

// A subtree, which is one rank at first.
struct node {
    struct locality locality;
    int rank; // its lowest
};

// Compares the outermost `levels` levels.
static int compare_places(const struct node *left, const struct node *right, int levels)
{
    for (int level = 0; level < levels; level++)
        if (left->locality.ids[level] != right->locality.ids[level])
            return left->locality.ids[level] < right->locality.ids[level] ? -1 : 1;
    return 0;
}

static int by_place(const void *first, const void *second)
{
    const struct node *left = first, *right = second;
    const int order = compare_places(left, right, LOCALITY_LEVELS);
    return order ? order : left->rank - right->rank;
}

// The number of nodes, from `first` on, that agree with it in so many levels.
static int run_length(const struct node *nodes, int first, int count, int levels)
{
    int end = first + 1;
    while (end < count && compare_places(&nodes[first], &nodes[end], levels) == 0)
        end++;
    return end - first;
}

struct builder {
    struct node *nodes;
    int count, own; // `own` is the node that holds this rank
    int counters;
    struct shared_area *area;
};

// Gives one parent to each BRANCHES nodes that agree in so many levels. Returns whether any did.
static bool join_neighbours(struct builder *tree, int levels)
{
    const int count = tree->count, own = tree->own;
    tree->count = 0;
    for (int first = 0, joined; first < count; first += joined) {
        joined = run_length(tree->nodes, first, (int)min64(first + BRANCHES, count), levels);
        if (own >= first && own < first + joined) {
            tree->own = tree->count;
            if (joined > 1) {
                assert(tree->area->path_length < LONGEST_PATH);
                tree->area->path[tree->area->path_length++] = (struct stop){tree->counters, joined};
            }
        }
        tree->counters += joined > 1;
        tree->nodes[tree->count++] = tree->nodes[first];
    }
    return tree->count < count;
}

// The domains are the parts of the outermost level at which the ranks differ.
static struct hosts *find_domains(const struct comm *comm, const struct node *sorted)
{
    int levels = 1;
    while (levels < LOCALITY_LEVELS && run_length(sorted, 0, comm->size, levels) == comm->size)
        levels++;
    int *keys = allocate_or_die(comm->size * sizeof *keys);
    for (int i = 1; i < comm->size; i++)
        keys[sorted[i].rank] =
            keys[sorted[i - 1].rank] + (compare_places(&sorted[i - 1], &sorted[i], levels) != 0);
    struct hosts *domains = hosts_from_keys(comm->group, keys);
    free(keys);
    return domains;
}

int hierarchy_find(struct comm *comm, struct shared_area *area)
{
    if (comm->size <= 2) {
        area->path[area->path_length++] = (struct stop){0, comm->size};
        return MPI_SUCCESS;
    }
    const int given = (int)setting(cache_domain);
    const struct node own = {given ? (struct locality){{0, 0, given}} : thread_locality(),
                             comm->rank};
    struct builder tree = {allocate_or_die(comm->size * sizeof own), comm->size, .area = area};
    const int error = coll_allgather(comm, &own, tree.nodes, sizeof own);
    if (!error) {
        qsort(tree.nodes, comm->size, sizeof own, by_place);
        while (tree.nodes[tree.own].rank != comm->rank)
            tree.own++;
        area->domains = comm->size > FEW_RANKS ? find_domains(comm, tree.nodes) : NULL;
        for (int levels = LOCALITY_LEVELS; levels >= 0; levels--)
            while (join_neighbours(&tree, levels))
                continue;
        assert(tree.count == 1 && tree.counters < comm->size);
    }
    free(tree.nodes);
    return error;
}
