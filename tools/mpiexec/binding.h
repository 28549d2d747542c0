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

// NULL if there is no such rule.
const struct binding_rule *binding_rule_named(const char *name);
const char *binding_rule_name(const struct binding_rule *rule);

// Fills in the bindings of one node's share of the machine's ranks; they start out unbound. The
// caller frees the masks. With a `report`, prints each, and those words after it. Returns false,
// with errno set, if the topology cannot be read.
bool binding_plan(const struct binding_rule *rule, struct binding *bindings, struct share share,
                  const char *report);
