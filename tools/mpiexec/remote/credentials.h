// The credentials with which an agent finds the root, and each authenticates the other. They arrive
// on the agent's standard input, so the secrets appear on no command line and in no environment.
#pragma once

#include "common/addresses.h"

#include <netinet/in.h>
#include <stdbool.h>

#define AGENT_OPTION "--agent-of-mpiexec"

enum { LONGEST_HOST = 255, NODE_BY_NAME = -1 };

struct secret {
    uint64_t words[2];
};

struct credentials {
    char release[32]; // the version of Lucid; it must stay first in every release
    // An agent sends the first, and the root replies with the second.
    struct secret agent_secret, root_secret;
    double host_timeout;
    int32_t node;
    uint16_t port, address_count;
    struct in6_addr addresses[MOST_ADDRESSES]; // the root's; none if all nodes are on its host
};

// The root creates them. An agent passes its copy on to the agents that it starts.
extern struct credentials credentials;

// Identifies a physical machine. Several hosts may be containers on one machine, and share its
// clock and processors.
struct machine {
    int64_t booted;  // in nanoseconds since 1970
    uint64_t digest; // a hash of the affinity mask, and of the time at which /dev/null was created
};

// What a connection is for. An agent opens up to four.
enum purpose { FOR_OUTPUT, FOR_ERRORS, FOR_INPUT, FOR_LINK };

// An agent's first message on each connection.
struct agent_hello {
    struct secret secret;
    int32_t node;
    uint32_t purpose;
    struct machine machine;
    char host[LONGEST_HOST + 1]; // as Slurm names it
    struct probe probe;          // with FOR_OUTPUT: which of the root's addresses the agent reached
};

// Compares in constant time.
static inline bool secrets_match(struct secret a, struct secret b)
{
    return ((a.words[0] ^ b.words[0]) | (a.words[1] ^ b.words[1])) == 0;
}

struct machine machine_identify(void);
bool is_same_machine(struct machine a, struct machine b);

// ---- listener.c: the root's TCP listener. It silently closes connections that lack the secret.

// Opens the listener, only on the loopback unless `for_other_hosts`, and creates the credentials.
void listener_open(bool for_other_hosts);
// The address of this host that the agents reach best; NULL if all nodes are on this host.
const struct in6_addr *listener_best_address(void);
