// For tests that also run with their ranks on several hosts. Both calls are collective.
#pragma once

#include "check.h"

static inline MPI_Comm own_host(void)
{
    MPI_Comm host;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    return host;
}

static inline bool world_is_spread(void)
{
    MPI_Comm host = own_host();
    const bool is_spread = size_of(host) < size_of(MPI_COMM_WORLD);
    MPI_Comm_free(&host);
    return is_spread;
}

// What libfabric's buffers and ours may come to as they are first used.
static inline long long network_memory(void)
{
    return world_is_spread() ? 24 << 20 : 0;
}
