// Recognizes Slurm, PBS, LSF and Grid Engine, and reads their allocations.
#include "mpiexec/placement/schedulers.h"

#include "common/compiler.h"
#include "loader.h"

#include <stdlib.h>
#include <unistd.h>

// These files name a host once for each of its slots.
static struct host_list *read_node_file(struct hosts *hosts, const char *name)
{
    struct host_list *list = is_blank(getenv(name)) ? NULL : hosts_read(hosts, name, getenv(name));
    if (list)
        list->has_slots = true;
    return list;
}

static struct host_list *read_pbs(struct hosts *hosts)
{
    return read_node_file(hosts, "PBS_NODEFILE");
}

// Only the rank file has the order that the user may have asked for. LSF leaves LSB_HOSTS out of
// a large job's environment.
static struct host_list *read_lsf(struct hosts *hosts)
{
    const char *rank_file = getenv("LSB_DJOB_RANKFILE");
    if (rank_file && access(rank_file, R_OK) == 0)
        return read_node_file(hosts, "LSB_DJOB_RANKFILE");
    const char *name = is_blank(getenv("LSB_MCPU_HOSTS")) ? "LSB_HOSTS" : "LSB_MCPU_HOSTS";
    return is_blank(getenv(name)) ? read_node_file(hosts, "LSB_DJOB_HOSTFILE")
                                  : hosts_parse(hosts, name, getenv(name));
}

static struct host_list *read_grid_engine(struct hosts *hosts)
{
    return read_node_file(hosts, "PE_HOSTFILE");
}

static const struct scheduler known[] = {
    {" slurm ", slurm_hosts, "SLURM_JOB_ID", "", NULL},
    {" pbs tm pbsdsh torque ", read_pbs, "PBS_NODEFILE", "pbs_tmrsh,pbsdsh -h", "PBS_EXEC"},
    {" lsf blaunch ", read_lsf, "LSB_MCPU_HOSTS LSB_HOSTS LSB_DJOB_HOSTFILE", "blaunch",
     "LSF_BINDIR"},
    {" sge gridengine qrsh ", read_grid_engine, "PE_HOSTFILE", "qrsh -inherit", "SGE_ROOT"},
};

static bool any_is_set(const char *names)
{
    scoped char *copy = format("%s", names);
    for (char *rest = copy; rest;)
        if (!is_blank(getenv(strsep(&rest, " "))))
            return true;
    return false;
}

bool scheduler_is_selected(const struct scheduler *scheduler, const char *selection)
{
    const bool excludes = *selection == '^';
    scoped char *copy = format("%s", selection + excludes);
    for (char *rest = copy; rest;)
        if (is_among(strsep(&rest, ", "), scheduler->names))
            return !excludes;
    return excludes;
}

const struct scheduler *scheduler_find(const struct launch_request *request)
{
    bool is_understood =
        !request->value || *request->value == '^' || is_among(request->value, " user ");
    for (size_t i = 0; i < length_of(known); i++) {
        if (request->value && !scheduler_is_selected(&known[i], request->value))
            continue;
        if (any_is_set(known[i].variables))
            return &known[i];
        is_understood = true;
    }
    if (!is_understood)
        request_refuse(request, "it takes slurm, pbs, lsf, sge, or user for no scheduler");
    return NULL;
}

bool scheduler_is_slurm(const struct scheduler *scheduler)
{
    return scheduler && scheduler->read_hosts == slurm_hosts;
}

// Returns the command's path, or NULL if it is not installed. The caller frees it.
static char *find_command(const struct scheduler *scheduler, const char *name)
{
    const char *path = getenv("PATH"), *home = getenv(scheduler->home), *arch = getenv("ARC");
    home = home ? home : "/opt/pbs"; // PBS keeps PBS_EXEC in a file of its own
    scoped char *folders =
        format("PATH=%s:%s:%s/bin:%s/bin/%s", path ? path : "", home, home, home, arch ? arch : "");
    return search_path(name, &(struct words){&folders, 1}, NULL);
}

struct words scheduler_command(const struct scheduler *scheduler)
{
    struct words command = {0};
    scoped char *copy = format("%s", scheduler->commands);
    for (char *rest = copy; rest && *rest && !command.count;) {
        char *option = strsep(&rest, ","), *path = find_command(scheduler, strsep(&option, " "));
        if (path)
            words_take(&command, path);
        if (path && option)
            words_add(&command, option);
    }
    return command;
}

bool scheduler_started_us(void)
{
    return any_is_set("SLURMD_NODENAME PBS_TASKNUM LSB_JOBID SGE_TASK_ID");
}
