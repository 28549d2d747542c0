// How many processors this process may really use.
#pragma once

// The size of the affinity mask, or the control groups' CPU quota (rounded up) if that is less.
int cpus_usable(void);
// So many, or that quota if it is less.
int cpus_within_quota(int cpus);
