// Slurm's allocations, and the job steps that start agents in them.
#pragma once

#include "hosts.h"

// All the hosts of the allocation. NULL if it names none.
struct host_list *slurm_hosts(struct hosts *hosts);

// How many components a heterogeneous job has; 0 for any other job.
int slurm_components(void);
struct host_list *slurm_component(struct hosts *hosts, int component);

// Hosts can be in one step only if they agree on these.
struct step_shape {
    int component; // -1 unless the job is heterogeneous
    int gpus;      // -1 if a step gets all of them without asking
    bool is_alone; // the host needs a step of its own
};

struct step_shape slurm_step_shape(const char *host);

// The srun command, up to its program, for one task on each of the hosts, which commas separate.
// It also clears this process's environment of what is meant for the user's own steps.
struct words slurm_step_command(struct step_shape shape, const char *hosts, int count);
