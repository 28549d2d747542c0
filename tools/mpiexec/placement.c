// Which node each rank of a job goes to.
#include "placement.h"

#include "job.h"
#include "nodes.h"

#include <strings.h>

// Goes round a list of hosts, and gives each as many ranks at a time as it has room for.
static struct dealer {
    const struct host_list *list;
    long spread; // if it is not 0, that many ranks make one round, with as many on each host
    size_t place;
    long dealt; // to that place
} dealer;

static const struct options *options;

void placement_start(const struct options *given)
{
    options = given;
    dealer.list = options->programs.items[0].hosts;
}

static long room_at(size_t place)
{
    const long hosts = (long)dealer.list->count;
    if (options->ranks_per_host || options->takes_turns)
        return options->ranks_per_host ? options->ranks_per_host : 1;
    if (dealer.spread)
        return dealer.spread / hosts + ((long)place < dealer.spread % hosts);
    return dealer.list->places[place].slots;
}

static int deal(void)
{
    while (dealer.dealt >= room_at(dealer.place)) {
        dealer.place = (dealer.place + 1) % dealer.list->count;
        dealer.dealt = 0;
    }
    dealer.dealt++;
    return dealer.list->places[dealer.place].host;
}

// Programs that share a list are dealt as one.
static void take_up_list(const struct program *first, const struct program *end)
{
    const struct host_list *list = first->hosts;
    long ranks = 0;
    for (const struct program *program = first; program < end && program->hosts == list; program++)
        ranks += program->ranks;
    const bool spreads = !list->has_slots || (list->is_allocation && ranks > list->slots);
    dealer = (struct dealer){list, .spread = spreads ? ranks : 0};
}

// Spawned ranks go on from the host after the last rank's.
static void finish_list(void)
{
    if (!dealer.spread)
        return;
    dealer.spread = 0;
    dealer.dealt = room_at(dealer.place);
}

void runs_add(struct bytes *runs, int appnum, int node)
{
    struct run *last = runs->end ? (struct run *)(runs->memory + runs->end) - 1 : NULL;
    if (last && last->appnum == appnum && last->node == node)
        last->ranks++;
    else
        bytes_add(runs, &(struct run){1, appnum, node}, sizeof(struct run));
}

// Ranks that were told of one node only cannot reach any other.
static int node_for_spawn(const char *host, int parent_node)
{
    if (strcasecmp(host, "localhost") == 0)
        return parent_node;
    const int node = node_named(host);
    const bool is_given = node != ROOT || options->hosts.has_this_host;
    return is_given && (self.universe.nodes > 1 || node == parent_node) ? node : -1;
}

const char *place_ranks(const struct programs *programs, int parent_node, struct bytes *runs)
{
    const struct program *first = programs->items, *end = first + programs->count;
    for (const struct program *program = first; program < end; program++) {
        if (program->hosts && (program == first || program->hosts != program[-1].hosts))
            take_up_list(program, end);
        const int node = program->host ? node_for_spawn(program->host, parent_node) : -1;
        if (program->host && node < 0)
            return program->host;
        const bool stays = !program->hosts && self.universe.nodes == 1;
        for (int i = 0; i < program->ranks; i++)
            runs_add(runs, (int)(program - first),
                     program->host ? node
                     : stays       ? parent_node
                                   : deal());
    }
    finish_list();
    return NULL;
}
