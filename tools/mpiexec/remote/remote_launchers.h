// Remote launchers are the commands that start agents: ssh, a scheduler's command, or mpiexec
// itself for another node on the same host.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// Starts the agents of these nodes in as few job steps as Slurm allows.
void start_by_slurm(const int *numbers, int count);
// Starts a node's agent with the command of PBS, LSF or Grid Engine, or with ssh if that fails.
void start_by_scheduler(int number);

// For an agent whose remote launcher forwards no input: makes the first of these files that exists
// the standard input, and removes them all.
void agent_take_credentials(char **paths);

void remote_launcher_reaped(pid_t pid, int wait_status);

// A remote launcher's descendants belong to another node, and must not be killed with our ranks.
bool is_remote_launcher(pid_t pid);
bool remote_launchers_are_running(void);
