// The commands that start agents: ssh, srun, or mpiexec itself for another node on this host.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// Starts the agents of these nodes as one job step.
void start_by_slurm(const int *numbers, int count);

void starter_reaped(pid_t pid, int wait_status);

// What runs below a starter is another node's, and is not ours to end with the ranks.
bool is_starter(pid_t pid);
bool starters_are_running(void);
