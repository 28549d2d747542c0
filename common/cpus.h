// Counts the processors that this process may use, given its affinity and cgroup quota.
#pragma once

#include <sched.h>

// A set with room for as many processors as Linux can be built for.
struct cpu_mask {
    cpu_set_t sets[8192 / CPU_SETSIZE];
};

// The affinity mask. It is never empty: if the system does not say, it holds the first processor.
struct cpu_mask cpus_allowed(void);

// The number of processors in `mask`, or the cgroups' CPU quota (rounded up) if that is less.
int cpus_within_quota(const struct cpu_mask *mask);
// The same for the affinity mask.
int cpus_usable(void);
