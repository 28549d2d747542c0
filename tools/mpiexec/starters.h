// The commands that start agents: ssh, a scheduler's, or mpiexec itself on its own host.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// Starts the agents of these nodes in as few job steps as Slurm allows.
void start_by_slurm(const int *numbers, int count);
// Starts a node's agent with another scheduler's command, or by ssh if that fails.
void start_by_scheduler(int number);

// For an agent whose starter passes no input on: makes the first of these files that exists our
// standard input, and removes them all.
void starter_take_input(char **paths);

void starter_reaped(pid_t pid, int wait_status);

// What runs below a starter is another node's, and is not ours to end with the ranks.
bool is_starter(pid_t pid);
bool starters_are_running(void);
