// An agent is an mpiexec process that serves one node for the root, the mpiexec that the user ran.
#pragma once

#include "mpiexec/bytes.h"
#include "mpiexec/options/options.h"
#include "mpiexec/remote/link.h"

// In the front process, in place of options_parse: connects to the root, takes over its options and
// environment, and redirects the standard streams to it. Ends the process on failure.
void agent_connect(struct options *options);

// In the agent's supervisor: starts serving the link to the root.
void agent_start(void);
// The link to the root; NULL once the root has closed it or is lost.
struct link *agent_link(void);

// ---- agent_setup.c: the setup is the root's first message to an agent. It holds mpiexec's
// options, and all that ranks inherit from the user.

struct streams {
    bool are_merged; // standard output and error go to one place
    int input;       // rank 0's standard input; -1 if the root must forward it
};

// In the root: makes the setup for a node, in a frame of KIND_SETUP.
struct bytes setup_write(const struct options *options, int node);

// In an agent: applies the message of that frame. Returns false if it is malformed.
bool setup_apply(const struct bytes *setup, struct options *options, struct streams *streams);
