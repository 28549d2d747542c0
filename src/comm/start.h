// The parts of starting and stopping that the world model and sessions share.
#pragma once

#include "object/info.h"

extern int universe_size;

// Learns this process's place in its job, and starts nothing.
int library_find_job(void);

// The first library_open starts the lower layers, for good. Any thread may call both at any time.
int library_open(int thread_level);
void library_close(void);

// "MPI_THREAD_SINGLE" and so on; NULL if it is no level.
const char *thread_level_name(int level);

// Registers a higher layer's part in the world model: the last step of MPI_Init, and a step of
// MPI_Finalize that follows the program's callbacks. Call it once, before main.
void world_register_hooks(int (*started)(void), void (*stopping)(void));

// Describes how this process was started, with the keys of MPI_INFO_ENV.
int environment_describe(struct info *info, int argc, char *const *argv);
