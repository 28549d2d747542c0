// How the ranks of a shared area are spread over sockets, NUMA nodes and caches. Private to this
// folder.
#pragma once

#include "coll/shared_area.h"

// The most arrivals that one counter of a tree takes.
enum { BRANCHES = 8 };

// Collective. Sets the area's `path` and `domains`.
int hierarchy_find(struct comm *comm, struct shared_area *area);

// Returns the ranks by domain, or NULL if messages need take no account of domains.
static inline const struct hosts *domains_of(const struct comm *comm)
{
    return comm->shared_area ? comm->shared_area->domains : NULL;
}
