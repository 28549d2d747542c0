// How an agent finds the root, and how each knows the other. The invitation comes on the agent's
// standard input, so the secret is on no command line and in no environment.
#pragma once

#include "common/addresses.h"

#define AGENT_OPTION "--agent-of-mpiexec"

enum { LONGEST_HOST = 255, NODE_BY_NAME = -1 };

struct secret {
    uint64_t words[2];
};

struct invitation {
    char release[32];                 // in every release, this comes first
    struct secret of_agents, of_root; // an agent says the first, and the root answers the second
    double patience;
    int32_t node;
    uint16_t port, address_count;
    struct in6_addr addresses[MOST_ADDRESSES]; // of the root's host; none if all nodes are there
};

// The root makes it; an agent passes its own on.
extern struct invitation invitation;

// Hosts may be containers on one machine. Such have one clock, and perhaps the same processors.
struct machine {
    int64_t booted;  // in nanoseconds since 1970
    uint64_t digest; // of its mask of processors, and of when its devices were made
};

// An agent makes up to four connections.
enum purpose { FOR_OUTPUT, FOR_ERRORS, FOR_INPUT, FOR_LINK };

struct greeting {
    struct secret secret;
    int32_t node;
    uint32_t purpose;
    struct machine machine;
    char host[LONGEST_HOST + 1]; // as Slurm names it
    struct probe probe;          // of the invitation's addresses, with FOR_OUTPUT
};

// It takes the same time wherever they differ.
static inline bool secrets_match(struct secret a, struct secret b)
{
    return ((a.words[0] ^ b.words[0]) | (a.words[1] ^ b.words[1])) == 0;
}

struct machine machine_identify(void);
bool machines_are_one(struct machine a, struct machine b);
