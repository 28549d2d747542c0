// The root's table of nodes, and their comings and goings.
#include "nodes.h"

#include "agent.h"
#include "checkpoints.h"
#include "clock.h"
#include "copier.h"
#include "door.h"
#include "fates.h"
#include "orders.h"
#include "output.h"
#include "post.h"
#include "setup.h"
#include "starters.h"
#include "survey.h"
#include "verdict.h"

#include <assert.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

struct self self;
struct node *nodes;
int node_count;

static const struct options *options;
static struct watch ticker;
static void (*on_tick)(void);

static void take_tick(void *unused)
{
    uint64_t ticks; // those that we have slept through count as one
    if (read(ticker.fd, &ticks, sizeof ticks) > 0)
        on_tick();
}

void start_ticking(void (*tick)(void))
{
    const double seconds = self.reach.patience / TICKS_OF_PATIENCE;
    const struct timespec period = {(time_t)seconds,
                                    (long)((seconds - (double)(time_t)seconds) * 1e9)};
    on_tick = tick;
    ticker = (struct watch){.fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), .ready = take_tick};
    timerfd_settime(ticker.fd, 0, &(struct itimerspec){period, period}, NULL);
    loop_watch(&ticker, EPOLLIN);
}

struct link *link_towards(int node)
{
    if (!is_root())
        return agent_link();
    const bool can_hear = node > ROOT && node < node_count &&
                          (nodes[node].state == NODE_SUMMONED || nodes[node].state == NODE_PRESENT);
    return can_hear ? &nodes[node].link : NULL;
}

// The output that has come is still shown.
static void let_go(struct node *node)
{
    node->state = NODE_GONE;
    link_close(&node->link);
    for (int i = 0; i < 2; i++)
        shutdown(node->streams[i], SHUT_RD);
}

static void lose(int number, const char *how)
{
    struct node *node = &nodes[number];
    if (!verdict->failed) {
        verdict_fail(EXIT_HOST_LOST,
                     node->state == NODE_PRESENT ? "lost the host %s: %s"
                                                 : "cannot start ranks on the host %s: %s",
                     node->host, how);
        snprintf(verdict->lost_host, sizeof verdict->lost_host, "%s", node->host);
    }
    let_go(node);
    jobs_stop_within(0);
    surveys_abandon();
    checkpoints_lose_node(number);
}

int node_add(const char *host)
{
    assert(is_root() && !nodes_are_many()); // the event loop keeps pointers into the array
    nodes = checked(reallocarray(nodes, (size_t)node_count + 1, sizeof *nodes));
    nodes[node_count] = (struct node){.host = host,
                                      .link = {.watch.fd = -1, .peer = node_count, .broken = lose},
                                      .streams = {-1, -1},
                                      .part = -1};
    return node_count++;
}

int node_named(const char *host)
{
    for (int i = 0; i < node_count; i++)
        if (strcasecmp(nodes[i].host, host) == 0)
            return i;
    return host_is_this(host) ? ROOT : -1;
}

void nodes_create(const struct options *given)
{
    options = given;
    const struct words *names = &options->hosts.names;
    for (size_t i = 0; i < names->count; i++)
        node_add(names->items[i]);
    nodes[ROOT].state = NODE_PRESENT;
    self.host = nodes[ROOT].host;
    self.reach = options->reach;
    self.universe.nodes = node_count - !options->hosts.has_this_host;
}

static void tick(void)
{
    for (int i = ROOT + 1; i < node_count; i++) {
        struct node *node = &nodes[i];
        if (node->state == NODE_PRESENT) {
            link_tick(&node->link, TICKS_OF_PATIENCE);
        } else if (node->state == NODE_SUMMONED && nodes[node->starter].state == NODE_PRESENT &&
                   ++node->link.silent_ticks >= TICKS_OF_PATIENCE) {
            char how[128];
            snprintf(how, sizeof how, "it has not called back within %g s (LUCID_HOST_TIMEOUT)",
                     self.reach.patience);
            lose(i, how);
        }
    }
}

static bool has_other_hosts(void)
{
    for (int i = ROOT + 1; i < node_count; i++)
        if (node_named(nodes[i].host) != ROOT)
            return true;
    return false;
}

static void have_started(int starter, int number, bool is_neighbour)
{
    nodes[number].starter = starter;
    post_text(starter, summons, nodes[number].host, number, is_neighbour);
}

// The first few are started by the root, the next few by the first of those, and so on.
static void summon_by_tree(const int *wanted, int count)
{
    for (int i = 0; i < count; i++)
        have_started(i < self.reach.fanout ? ROOT : wanted[i / self.reach.fanout - 1], wanted[i],
                     false);
}

static int neighbour_of(int number)
{
    for (int i = 0; i < node_count; i++)
        if (i != number && nodes[i].state != NODE_IDLE && nodes[i].host == nodes[number].host)
            return i;
    return -1;
}

void nodes_summon(void)
{
    int *distant = allocate((size_t)node_count, sizeof *distant), count = 0;
    for (int i = ROOT + 1; i < node_count; i++) {
        if (nodes[i].state != NODE_IDLE || nodes[i].part < 0)
            continue;
        if (!nodes_are_many()) {
            nodes[ROOT].machine = machine_identify();
            door_open(has_other_hosts());
            start_ticking(tick);
        }
        const int neighbour = neighbour_of(i);
        nodes[i].state = NODE_SUMMONED;
        if (neighbour >= 0)
            have_started(neighbour, i, true);
        else
            distant[count++] = i;
    }
    if (self.reach.by_slurm && count > 0)
        start_by_slurm(distant, count);
    else if (self.reach.by_scheduler.count)
        for (int i = 0; i < count; i++)
            start_by_scheduler(distant[i]);
    else
        summon_by_tree(distant, count);
    free(distant);
}

void hear_no_show(const struct no_show *message, struct delivery delivery)
{
    if (link_towards(message->node) && nodes[message->node].state == NODE_SUMMONED)
        lose(message->node, delivery.tail);
}

// Under Slurm an agent knows only its host's name, until it has its setup.
static struct node *find_greeter(const struct greeting *greeting)
{
    for (int i = ROOT + 1; i < node_count; i++) {
        const bool is_meant =
            greeting->node == NODE_BY_NAME
                ? nodes[i].link.watch.fd < 0 && nodes[i].starter == ROOT &&
                      strncmp(nodes[i].host, greeting->host, sizeof greeting->host) == 0
                : greeting->node == i;
        if (is_meant && nodes[i].state == NODE_SUMMONED)
            return &nodes[i];
    }
    return NULL;
}

// The setup goes ahead of the messages that have been waiting.
static void open_link(struct node *node, int socket)
{
    struct bytes waiting = node->link.unsent;
    node->link.unsent = setup_write(options, (int)(node - nodes));
    bytes_add(&node->link.unsent, bytes_first(&waiting), bytes_size(&waiting));
    bytes_free(&waiting);
    link_open(&node->link, socket);
}

void node_greets(const struct greeting *greeting, int socket)
{
    struct node *node = find_greeter(greeting);
    const uint32_t purpose = greeting->purpose;
    if (node && purpose == FOR_LINK && node->link.watch.fd < 0) {
        node->machine = greeting->machine;
        open_link(node, socket);
    } else if (node && purpose == FOR_INPUT) {
        copier_start(STDIN_FILENO, socket);
    } else if (node && purpose < FOR_INPUT && node->streams[purpose] < 0) {
        output_adopt((int)purpose, node->streams[purpose] = socket);
        if (purpose == FOR_OUTPUT) { // which an agent opens last
            node->state = NODE_PRESENT;
            orders_send();
        }
    } else {
        close(socket);
    }
}

static bool any_agent_is(enum node_state state)
{
    for (int i = ROOT + 1; i < node_count; i++)
        if (nodes[i].state == state && !nodes[i].has_closed)
            return true;
    return false;
}

bool nodes_are_many(void)
{
    return on_tick;
}

bool nodes_are_awaited(void)
{
    return any_agent_is(NODE_SUMMONED);
}

bool nodes_are_open(void)
{
    return any_agent_is(NODE_PRESENT);
}

struct share node_share(int number)
{
    struct share share = {.own = nodes[number].ranks_running};
    for (int i = 0; i < node_count; i++) {
        if (i != number && !machines_are_one(nodes[i].machine, nodes[number].machine))
            continue;
        share.total += nodes[i].ranks_running;
        share.first += nodes[i].part < nodes[number].part ? nodes[i].ranks_running : 0;
    }
    return share;
}

void nodes_stop_awaiting(void)
{
    for (int i = ROOT + 1; i < node_count; i++)
        if (nodes[i].state == NODE_SUMMONED || nodes[i].state == NODE_IDLE)
            let_go(&nodes[i]);
}

void nodes_dismiss(void)
{
    for (int i = ROOT + 1; i < node_count; i++)
        let_go(&nodes[i]);
}
