// Finds the hardware resources that a process is bound to, and implements MPI_Comm_split_type.
#include "boot/boot.h"
#include "coll/coll.h"
#include "comm/comm_api.h"
#include "comm/create.h"
#include "comm/hints.h"
#include "comm/session.h"
#include "common/cpus.h"
#include "common/text_file.h"
#include "object/scoped.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define RESOURCE_KEY "mpi_hw_resource_type"
#define PROVIDER "hwloc://"

// The kinds of resource, from large to small, by the names that programs know from hwloc.
static const struct resource {
    const char *name, *alias;
    const char *cpu_list; // under a CPU's folder in sysfs; lists the CPUs that share it
    int cache_level;      // 0 if it is not a cache
} resources[] = {
    {"Package", "Socket", "topology/core_siblings_list", 0},
    {"NUMANode", "NUMA", "node[0-9]*/cpulist", 0},
    {"L3Cache", "L3", "cache/index*/shared_cpu_list", 3},
    {"L2Cache", "L2", "cache/index*/shared_cpu_list", 2},
    {"L1Cache", "L1", "cache/index*/shared_cpu_list", 1},
    {"Core", "Core", "topology/thread_siblings_list", 0},
    {"PU", "HWThread", NULL, 0},
};

enum { RESOURCES = length_of(resources), NO_SUCH_RESOURCE = -1 };
enum { CPU_LIST_BYTES = 24 << 10 }; // enough to list every second one of 8,192 CPUs

// Reads the CPUs that share the resource with `cpu`, such as "0-3,8-11". Returns false if unknown.
static bool read_sharers(const struct resource *resource, int cpu, char list[CPU_LIST_BYTES])
{
    if (!resource->cpu_list)
        return sprintf(list, "%d", cpu) > 0;
    char pattern[128], level[16];
    snprintf(pattern, sizeof pattern, "/sys/devices/system/cpu/cpu%d/%s", cpu, resource->cpu_list);
    glob_t paths;
    if (glob(pattern, 0, NULL, &paths) != 0)
        return false;
    list[0] = '\0';
    for (size_t i = 0; i < paths.gl_pathc && !list[0]; i++) {
        const char *path = paths.gl_pathv[i];
        text_file_read(level, sizeof level, "%.*s/level", (int)(strrchr(path, '/') - path), path);
        if (strtol(level, NULL, 10) == resource->cache_level)
            text_file_read(list, CPU_LIST_BYTES, "%s", path);
    }
    globfree(&paths);
    return list[0];
}

static int count_allowed(const char *list, const struct cpu_mask *allowed)
{
    int count = 0;
    for (char *end; *list >= '0' && *list <= '9'; list = end + (*end == ',')) {
        const long first = strtol(list, &end, 10);
        const long last = *end == '-' ? strtol(end + 1, &end, 10) : first;
        for (long cpu = first; cpu <= last; cpu++)
            count += CPU_ISSET_S(cpu, sizeof *allowed, allowed->sets) != 0;
    }
    return count;
}

// Finds the instance of the resource that holds all CPUs this process may run on, and returns its
// first CPU. Returns MPI_UNDEFINED if the CPUs are spread over several instances.
static int instance_of(const struct resource *resource)
{
    const struct cpu_mask allowed = cpus_allowed();
    int cpu = 0;
    while (!CPU_ISSET_S(cpu, sizeof allowed, allowed.sets))
        cpu++;
    char sharers[CPU_LIST_BYTES];
    if (!read_sharers(resource, cpu, sharers))
        return NO_SUCH_RESOURCE;
    if (count_allowed(sharers, &allowed) < CPU_COUNT_S(sizeof allowed, allowed.sets))
        return MPI_UNDEFINED;
    return (int)strtol(sharers, NULL, 10);
}

int lu_get_hw_resource_info(struct info **hw_info)
{
    TRY(info_copy(NULL, hw_info));
    TRY(info_set_flag(*hw_info, PROVIDER "Machine", true));
    for (int kind = 0; kind < RESOURCES; kind++) {
        const int instance = instance_of(&resources[kind]);
        char key[MPI_MAX_INFO_KEY];
        snprintf(key, sizeof key, PROVIDER "%s", resources[kind].name);
        if (instance != NO_SUCH_RESOURCE)
            TRY(info_set_flag(*hw_info, key, instance != MPI_UNDEFINED));
    }
    return MPI_SUCCESS;
}

// The color for a whole host. lu_comm_split_type combines each color with that of the host.
enum { HOST_COLOR = 0 };

// Jobs that use the network share no memory with each other, even on one host.
static int color_of_host(void)
{
    return boot_is_networked() ? (int)((boot.job_id + boot_node_of(boot.rank)) & INT_MAX) : 0;
}

static int color_by_resource(const struct info *info)
{
    char word[MPI_MAX_INFO_VAL];
    if (!info_get_word(info, RESOURCE_KEY, word))
        return MPI_UNDEFINED;
    const char *name = strncmp(word, PROVIDER, strlen(PROVIDER)) ? word : word + strlen(PROVIDER);
    if (strcmp(word, "mpi_shared_memory") == 0 || strcmp(name, "machine") == 0)
        return HOST_COLOR;
    for (const struct resource *each = resources; each < resources + RESOURCES; each++) {
        if (strcasecmp(name, each->name) == 0 || strcasecmp(name, each->alias) == 0) {
            const int instance = instance_of(each);
            return instance < 0 ? MPI_UNDEFINED : instance;
        }
    }
    return MPI_UNDEFINED;
}

// The rank in `comm` of the set's first member. This process is in both, so the search ends.
static int color_by_set(const struct comm *comm, const char *name)
{
    struct process_set set;
    if (!process_set_find(name, &set))
        return MPI_UNDEFINED;
    int rank = 0;
    while ((unsigned)(group_process(comm->group, rank) - set.first) >= (unsigned)set.size)
        rank++;
    return rank;
}

// Splits `on_host`, the part of `parent` on this host, by the largest kind of resource that holds
// this process but not all of `parent`.
static int split_unguided(struct comm *on_host, const struct comm *parent, struct info *info,
                          struct comm **part)
{
    if (!group_is_local(parent->group)) {
        *part = object_retain(on_host);
        return info ? info_set(info, RESOURCE_KEY, PROVIDER "Machine") : MPI_SUCCESS;
    }
    int own[RESOURCES], color = MPI_UNDEFINED, kind;
    for (kind = 0; kind < RESOURCES; kind++)
        own[kind] = instance_of(&resources[kind]);
    scoped int(*all)[RESOURCES] = allocate_array(on_host->size, sizeof own);
    if (!all)
        return error_no_memory();
    TRY(coll_allgather(comm_is_inter(on_host) ? on_host->local : on_host, own, all, sizeof own));
    for (kind = 0; kind < RESOURCES; kind++) {
        int sharers = 0;
        for (int rank = 0; rank < on_host->size; rank++)
            sharers += all[rank][kind] == own[kind];
        if (own[kind] >= 0 && sharers < parent->size) {
            color = own[kind] * RESOURCES + kind;
            break;
        }
    }
    TRY(comm_split(on_host, color, on_host->rank, part));
    if (!*part || !info)
        return MPI_SUCCESS;
    char name[MPI_MAX_INFO_VAL];
    snprintf(name, sizeof name, PROVIDER "%s", resources[kind].name);
    return info_set(info, RESOURCE_KEY, name);
}

int lu_comm_split_type(struct comm *comm, int split_type, int key, struct info *info,
                       struct comm **newcomm)
{
    char set_name[MPI_MAX_INFO_VAL];
    int color = HOST_COLOR, host = color_of_host();
    if (split_type == MPI_UNDEFINED) {
        color = MPI_UNDEFINED;
    } else if (split_type == MPI_COMM_TYPE_RESOURCE_GUIDED &&
               info_get_word(info, "mpi_pset_name", set_name)) {
        color = color_by_set(comm, set_name);
        host = 0; // a process set may span hosts
    } else if (split_type == MPI_COMM_TYPE_RESOURCE_GUIDED ||
               split_type == MPI_COMM_TYPE_HW_GUIDED) {
        color = color_by_resource(info);
    }
    TRY(comm_split(comm, color == MPI_UNDEFINED ? color : (int64_t)host << 32 | color, key,
                   newcomm));
    if (*newcomm && split_type == MPI_COMM_TYPE_HW_UNGUIDED) {
        scoped_object struct comm *on_host = *newcomm;
        *newcomm = NULL;
        TRY(split_unguided(on_host, comm, info, newcomm));
    }
    return *newcomm ? comm_take_hints(*newcomm, info) : MPI_SUCCESS;
}
