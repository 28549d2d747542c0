// Which processors each rank of a job may run on.
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>

#define BINDING_NAMES "auto (default), none, hwthread, core, l2cache, l3cache, numa or socket"

struct binding_rule;

struct binding {
    cpu_set_t *mask; // NULL leaves the rank unbound
    size_t size;
};

// NULL if there is no such rule.
const struct binding_rule *binding_rule_named(const char *name);
const char *binding_rule_name(const struct binding_rule *rule);

// Fills in one binding for each rank; they start out unbound. The caller frees the masks.
// With `report`, prints them. Returns false, with errno set, if the topology cannot be read.
bool binding_plan(const struct binding_rule *rule, struct binding *bindings, int ranks,
                  bool report);
