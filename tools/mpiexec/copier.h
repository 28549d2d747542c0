// Carries the standard input to a rank 0 on another node: a process at each end copies it.
#pragma once

#include <sys/types.h>

// Closes `to`.
void copier_start(int from, int to);
void copier_reaped(pid_t pid);
void copier_stop(void);
