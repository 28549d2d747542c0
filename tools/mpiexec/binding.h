// Which processors each rank of a job may run on.
#pragma once

#include "messages.h"

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>

#define BINDING_NAMES "auto (default), none, hwthread, core, l2cache, l3cache, numa or socket"

struct binding_rule;

struct binding {
    int rank;
    cpu_set_t *mask; // NULL leaves the rank unbound
    size_t size;
};

// How --map-by deals a host's ranks out to its parts, before each is bound.
struct spread {
    const struct binding_rule *over; // the rule that names the kind of part; NULL for none
    int group;                       // the ranks that a part gets at a time; 0 for even blocks
    int cpus;                        // the cores that each rank gets; 0 leaves that to the rule
    bool counts_hwthreads;           // in place of cores
};

// The name of such a rule holds all of it, for agents and checkpoints.
const struct binding_rule *binding_rule_spread(const struct binding_rule *rule,
                                               struct spread spread);

// How many of the parts that the rule names we may use on this host; 0 if that is unknown.
int binding_count_parts(const struct binding_rule *rule);

// NULL if there is no such rule.
const struct binding_rule *binding_rule_named(const char *name);
const char *binding_rule_name(const struct binding_rule *rule);

// Fills in the bindings of one node's share of the machine's ranks; they start out unbound. The
// caller frees the masks. With a `report`, prints each, and those words after it. Returns false,
// with errno set, if the topology cannot be read; it is ERANGE if there are too few processors.
bool binding_plan(const struct binding_rule *rule, struct binding *bindings, struct share share,
                  const char *report);
