// The root's TCP socket, at which agents call. Whoever lacks the secret is dropped without a word.
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

// Also makes the invitation. Unless it is `for_other_hosts`, it listens on the loopback only.
void door_open(bool for_other_hosts);
// The address of this host that the agents reach best. NULL if all nodes are here.
const struct in6_addr *door_best_address(void);
