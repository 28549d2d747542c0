// Turns the requests about mapping, ranking and binding into one policy.
#pragma once

#include <stdbool.h>

struct mapping {
    int ranks_per_host; // at a time; 0 for as many as it has slots
    bool takes_turns;   // each host gets one rank at a time
    // How ranks are numbered, once each host's count of them is known.
    enum { RANKS_AS_DEALT, RANKS_BY_HOST, RANKS_IN_TURN } ranking;
};

struct options;

// Sets the options' mapping and binding, once their hosts are known. Ends the process if a request
// cannot be honoured.
void mapping_settle(struct options *options);
