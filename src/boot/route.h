// Finds this host's IP address that the job's other hosts can reach. See common/addresses.h.
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

// Returns false if the address is unknown. Under a foreign launcher all ranks must call it, and
// only rank 0's `is_needed` counts.
bool route_find_address(bool is_needed, struct in6_addr *own);
