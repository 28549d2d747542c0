// The batch systems in whose allocations a job may run.
#pragma once

#include "hosts.h"
#include "requests.h"

struct scheduler {
    const char *names; // as other launchers call it, with a space before and after each
    // NULL outside its allocations. Ends the process if the allocation cannot be read.
    struct host_list *(*read_hosts)(struct hosts *hosts);
    const char *signs;    // the variables of which it sets at least one
    const char *commands; // those that start a process on one of its hosts, as ssh would
    const char *home;     // the variable that names its folder, in case they are not in PATH
};

// The one in whose allocation we are, or NULL. A request, such as `-rmk user`, may rule some out.
const struct scheduler *scheduler_find(const struct launch_request *request);

// Whether a list of components, such as "tm" or "^slurm,lsf", lets us use the scheduler.
bool scheduler_is_selected(const struct scheduler *scheduler, const char *selection);

bool scheduler_is_slurm(const struct scheduler *scheduler);

// The words ahead of a host's name. There are none if no such command is installed.
struct words scheduler_command(const struct scheduler *scheduler);

// Whether a scheduler started this process, and so has told it about its own host.
bool scheduler_started_us(void);
