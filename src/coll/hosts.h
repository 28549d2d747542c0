// Collectives for ranks on several hosts. Only each host's lowest rank, its leader, uses the
// network, in a number of steps that is logarithmic in the number of hosts. On one host, those that
// do not reduce treat the domains of hierarchy.h in the same way. Private to this folder.
#pragma once

#include "boot/boot.h"
#include "coll/plans.h"

// Some ranks of a communicator, renumbered from 0, on which any plan_ function can work.
struct subgroup {
    struct comm shape; // only its `rank` and `size` are set
    const int *ranks;  // each member's rank in the communicator
};

// How the ranks of a group are spread over hosts. It is one allocation, and never changes.
struct hosts {
    struct subgroup on_host, leaders; // this rank is a leader if its rank in `on_host` is 0
    int own;                          // this host's index among the leaders
    bool are_in_order;                // the ranks of each host are consecutive
    const int *members;               // all ranks, host by host
    const int *starts;                // each host's first index in `members`, and then the total
    const int *host_of;               // each rank's host, as an index among the leaders
};

// NULL unless the ranks are on several hosts, and some host has more than one.
const struct hosts *hosts_of(struct comm *comm);
// The same, if ranks with equal keys share a host. It overwrites the keys. Free the result.
struct hosts *hosts_from_keys(const struct group *group, int *keys);

// Returns NULL unless the call should run in two levels. `by_hosts` is that algorithm's number. A
// request for it is cleared from `*algorithm`, so that the library chooses if it cannot be met.
static inline const struct hosts *hosts_for(struct comm *comm, int *algorithm, int by_hosts)
{
    if (unlikely(*algorithm == by_hosts))
        *algorithm = 0;
    return unlikely(boot.nodes) && !*algorithm ? hosts_of(comm) : NULL;
}

static inline bool hosts_can_reduce(const struct hosts *hosts, const struct op *op)
{
    return hosts && (hosts->are_in_order || op->commutative);
}

int barrier_by_hosts(const struct hosts *hosts, struct comm *comm, struct request_form form);
int bcast_by_hosts(const struct hosts *hosts, struct block data, int root, struct comm *comm,
                   struct request_form form);
// The root may be EVERY_RANK.
int reduce_by_hosts(const struct hosts *hosts, const struct reduction *reduction, int root,
                    struct comm *comm, struct request_form form);
int allgather_by_hosts(const struct hosts *hosts, struct block own, const struct blocks *all,
                       struct comm *comm, struct request_form form, enum collective which);
