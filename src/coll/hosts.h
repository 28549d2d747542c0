// Collectives for ranks on several hosts. Those of each host go through their first, its leader, so
// the steps that cross the network grow only with the logarithm of the number of hosts.
#pragma once

#include "boot/boot.h"
#include "coll/plans.h"

// Some ranks of a communicator, numbered from 0, on which any plan can work.
struct team {
    struct comm shape; // only its rank and size
    const int *ranks;
};

// How the members of a group lie on hosts. It is one allocation, and never changes.
struct hosts {
    struct team near, leaders; // we are one of the leaders if our rank in `near` is 0
    int own;                   // our host's place among them
    bool are_in_order;         // each host's ranks follow each other
    const int *members;        // all ranks, host by host
    const int *starts;         // where each host begins in that list, and then its length
};

const struct hosts *hosts_of(struct comm *comm);

// NULL unless the call should go by hosts. The wish for that, `by_hosts`, leaves the algorithm to
// the library otherwise.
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

// The place among the leaders of the host that has this rank.
int hosts_find(const struct hosts *hosts, const struct comm *comm, int rank);
