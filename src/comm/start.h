// Starting and stopping, as the world model and sessions share it.
#pragma once

#include "object/info.h"

// The value of the attribute MPI_UNIVERSE_SIZE.
extern int universe_size;

// Learns this process's place in its job, and starts nothing.
int library_find_job(void);

// The first use starts the layers below, which then stay. Any thread may call these at any time.
int library_open(int thread_level);
void library_close(void);

// "MPI_THREAD_SINGLE" and so on; NULL if it is no level.
const char *thread_level_name(int level);

// A higher layer's part in the world model, which it sets before main. Each may be NULL.
struct world_hooks {
    int (*started)(void);   // the last step of MPI_Init
    void (*stopping)(void); // in MPI_Finalize, once the program's callbacks have run
};

extern struct world_hooks world_hooks;

// Describes how this process was started, with the keys of MPI_INFO_ENV.
int environment_describe(struct info *info, int argc, char *const *argv);
