// Which of this host's IP addresses the job's other hosts reach. See addresses.h.
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

// False if that is not known. Under another launcher than ours, all ranks must call it; only rank
// 0's `is_needed` counts there.
bool route_find_address(bool is_needed, struct in6_addr *own);
