// The first thing that an agent hears: mpiexec's options, and all that ranks inherit from the user.
#pragma once

#include "bytes.h"
#include "options.h"

struct streams {
    bool are_merged; // standard output and error go to one place
    int input;       // for rank 0; -1 if it must come from the root
};

// In the root: makes the setup for a node, in a frame of KIND_SETUP.
struct bytes setup_write(const struct options *options, int node);

// In an agent: applies the message of that frame. Returns false if it is malformed.
bool setup_apply(const struct bytes *setup, struct options *options, struct streams *streams);
