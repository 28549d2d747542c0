// A node is the ranks that one launcher process serves: mpiexec itself, the root, or an agent that
// it has started. The root knows them all; an agent knows only itself and the root.
#pragma once

#include "invitation.h"
#include "link.h"
#include "messages.h"
#include "options.h"

// What all nodes of one mpiexec tell their ranks; see boot_welcome.
struct universe {
    uint64_t id, key[2];
    int64_t nodes;
};

struct self {
    int node;
    const char *host; // as the user named it
    struct universe universe;
    struct reach reach;
};

extern struct self self;

static inline bool is_root(void)
{
    return self.node == ROOT;
}

// Where messages for a node go; NULL if it cannot get any.
struct link *link_towards(int node);

// Has `tick` called TICKS_OF_PATIENCE times in each span of the patience with hosts.
void start_ticking(void (*tick)(void));

// The rest is the root's.

enum node_state {
    NODE_IDLE,     // no agent is started until it gets a rank
    NODE_SUMMONED, // its agent is on the way
    NODE_PRESENT,
    NODE_GONE,
};

struct node {
    const char *host;
    enum node_state state;
    int starter; // the node that starts its agent
    struct link link;
    int streams[2]; // on which its output comes; -1 until they do
    struct machine machine;
    int ranks_running;
    int part;        // counts the nodes in the order in which they got ranks; -1 before that
    bool is_working; // on a save or a restore
    bool has_closed; // all its processes have ended
};

extern struct node *nodes;
extern int node_count;

// Makes a node for each host of the options.
void nodes_create(const struct options *options);
// Another node on a host that has one. Only before any is summoned.
int node_add(const char *host);
// The first node on that host, or -1.
int node_named(const char *host);

// Starts the agents of the idle nodes that have ranks.
void nodes_summon(void);
// Takes over a connection whose greeting has the secret.
void node_greets(const struct greeting *greeting, int socket);

// Whether any agent was started; whether one is on its way; whether one may still have processes.
bool nodes_are_many(void);
bool nodes_are_awaited(void);
bool nodes_are_open(void);

// A node's share of the processors, which nodes on one machine divide by their ranks.
struct share node_share(int node);

// Agents that come from now on are sent away.
void nodes_stop_awaiting(void);
// Hangs up on all agents, which then end.
void nodes_dismiss(void);
