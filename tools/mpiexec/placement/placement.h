// Placement: the node on which each rank of a job runs.
#pragma once

#include "common.h"
#include "mpiexec/bytes.h"
#include "mpiexec/options/programs.h"

#include <stdbool.h>

struct options;

void placement_start(const struct options *options);

// Appends a struct rank_range for each range of ranks. Returns NULL, or a spawn's unknown host.
const char *place_ranks(const struct programs *programs, int parent_node, struct bytes *ranges);

void ranges_add_rank(struct bytes *ranges, int appnum, int node);

// ---- mapping.c: turns the requests about mapping, ranking and binding into one policy.

struct mapping {
    int ranks_per_host; // the ranks that a host gets in each turn; 0 for as many as it has slots
    bool takes_turns;   // each host gets one rank at a time
    // How ranks are numbered, once the number of ranks on each host is known.
    enum { RANKS_AS_MAPPED, RANKS_BY_HOST, RANKS_IN_TURN } ranking;
};

// Sets the options' mapping and binding, once their hosts are known. Ends the process if a request
// cannot be honoured.
void mapping_choose(struct options *options);

// ---- host_choice.c: chooses each program's hosts, and the command that starts agents there.

struct remote_settings {
    bool by_slurm;
    struct words by_scheduler; // the command of PBS, LSF or Grid Engine, tried before ssh
    struct words ssh;
    int fanout;
    double host_timeout; // in seconds
};

// Call it after the command line is parsed. Ends the process if a setting is bad.
void hosts_choose(struct options *options);
