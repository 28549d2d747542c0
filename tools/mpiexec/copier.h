// Carries the standard input to a rank 0 on another node: a process at each end copies it.
// The reader sees an end only if the input has one, and never because a copier was killed.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// Takes over `to`.
void copier_start(int from, int to);
void copier_reaped(pid_t pid, int status);
void copier_stop(void);

// How many bytes it has passed on: 0 if there is none, and -1 if it may have some in hand.
int64_t copier_count(void);
