// Settles which hosts the programs of the command line run on, and how those are reached.
#pragma once

#include "common.h"

struct reach {
    bool by_slurm;
    struct words by_scheduler; // another scheduler's command, which is tried before ssh
    struct words ssh;
    int fanout;
    double patience; // with a host, in seconds
};

struct options;

// After the command line has been read. Ends the process if a setting is bad.
void reach_settle(struct options *options);
