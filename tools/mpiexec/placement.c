// Which node each rank of a job goes to.
#include "placement.h"

#include "common/log.h"
#include "job.h"
#include "nodes.h"

#include <err.h>
#include <stdlib.h>
#include <strings.h>

// Goes round a list of hosts, and gives each as many ranks at a time as it has room for.
static struct dealer {
    struct host_list merged;      // each of its hosts once
    const struct host_list *list; // the one of those two that is gone round
    long spread; // if it is not 0, that many ranks make one round, with as many on each host
    size_t place;
    long dealt; // to that place
    int round;  // it counts up to the largest number of slots, and starts again
    int most_slots;
} dealer;

static const struct options *options;

// A count for each host applies once, however often the list names the host.
static void take_up(const struct host_list *list, long spread)
{
    const struct mapping *mapping = &options->mapping;
    free(dealer.merged.places);
    dealer = (struct dealer){hosts_merged(list), list, .spread = spread};
    if (spread || mapping->ranks_per_host || mapping->takes_turns)
        dealer.list = &dealer.merged;
    for (size_t i = 0; i < dealer.merged.count; i++)
        if (dealer.merged.places[i].slots > dealer.most_slots)
            dealer.most_slots = dealer.merged.places[i].slots;
}

void placement_start(const struct options *given)
{
    options = given;
    take_up(options->programs.items[0].hosts, 0);
}

static long room_at(size_t place)
{
    const long hosts = (long)dealer.list->count;
    if (options->mapping.ranks_per_host)
        return options->mapping.ranks_per_host;
    if (options->mapping.takes_turns) // a host that is full waits until all are
        return dealer.round < dealer.list->places[place].slots;
    if (dealer.spread)
        return dealer.spread / hosts + ((long)place < dealer.spread % hosts);
    return dealer.list->places[place].slots;
}

static int deal(void)
{
    while (dealer.dealt >= room_at(dealer.place)) {
        dealer.place = (dealer.place + 1) % dealer.list->count;
        dealer.round = (dealer.round + (dealer.place == 0)) % dealer.most_slots;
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
    take_up(list, spreads ? ranks : 0);
    const struct mapping *mapping = &options->mapping;
    log_debug("placement: %s",
              mapping->ranks_per_host
                  ? "a fixed count for each host in turn, because -ppn or --map-by gives one"
              : mapping->takes_turns
                  ? "one rank for each host in turn, because the mapping is by node"
              : !spreads ? "each host's slots are filled in order, because the list gives slots"
              : list->has_slots ? "evenly over the hosts, because the allocation has too few slots"
                                : "evenly over the hosts, because the list gives no slots");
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

// Uses up the count of ranks that each node has been dealt.
static void number_ranks(struct bytes *runs, int appnum, int ranks, int *dealt)
{
    const bool in_turn = options->mapping.ranking == RANKS_IN_TURN;
    for (size_t place = 0; ranks > 0; place = (place + 1) % dealer.merged.count) {
        const int node = dealer.merged.places[place].host;
        for (int turn = in_turn ? 1 : ranks; turn > 0 && dealt[node] > 0; turn--, ranks--) {
            dealt[node]--;
            runs_add(runs, appnum, node);
        }
    }
}

// For a program of the command line. `totals` counts each node's ranks.
static void deal_program(const struct program *program, int appnum, struct bytes *runs, int *totals)
{
    int *dealt = allocate((size_t)node_count, sizeof *dealt);
    for (int i = 0; i < program->ranks; i++) {
        const int node = deal();
        dealt[node]++;
        totals[node]++;
        if (options->mapping.ranking == RANKS_AS_DEALT)
            runs_add(runs, appnum, node);
    }
    if (options->mapping.ranking != RANKS_AS_DEALT)
        number_ranks(runs, appnum, program->ranks, dealt);
    free(dealt);
    for (size_t i = 0; i < dealer.merged.count; i++) {
        const struct host_place *place = &dealer.merged.places[i];
        if (place->most && totals[place->host] > place->most)
            errx(EXIT_USAGE,
                 "%s would get %d ranks, but has max_slots=%d; start fewer ranks, or "
                 "give other hosts more slots",
                 nodes[place->host].host, totals[place->host], place->most);
    }
}

// Returns false if it asks for a host that we lack.
static bool place_spawned(const struct program *program, int appnum, int parent_node,
                          struct bytes *runs)
{
    const int node = program->host ? node_for_spawn(program->host, parent_node) : parent_node;
    const bool is_dealt = !program->host && self.universe.nodes > 1;
    for (int i = 0; node >= 0 && i < program->ranks; i++)
        runs_add(runs, appnum, is_dealt ? deal() : node);
    return node >= 0;
}

const char *place_ranks(const struct programs *programs, int parent_node, struct bytes *runs)
{
    const struct program *first = programs->items, *end = first + programs->count;
    int *totals = allocate((size_t)node_count, sizeof *totals);
    const char *stranger = NULL;
    for (const struct program *program = first; program < end && !stranger; program++) {
        const int appnum = (int)(program - first);
        if (program->hosts && (program == first || program->hosts != program[-1].hosts))
            take_up_list(program, end);
        if (program->hosts)
            deal_program(program, appnum, runs, totals);
        else if (!place_spawned(program, appnum, parent_node, runs))
            stranger = program->host;
    }
    const struct run *run = (void *)bytes_first(runs);
    for (int i = 0, rank = 0; i < (int)(bytes_size(runs) / sizeof *run); rank += run[i++].ranks)
        log_debug("placement: ranks %d to %d run on %s", rank, rank + run[i].ranks - 1,
                  nodes[run[i].node].host);
    free(totals);
    finish_list();
    return stranger;
}
