// Counts the processors that this process may use, given its affinity and cgroup quota.
#include "cpus.h"

#include "text_file.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct cpu_mask cpus_allowed(void)
{
    struct cpu_mask mask = {0};
    if (sched_getaffinity(0, sizeof mask, mask.sets))
        CPU_SET_S(0, sizeof mask, mask.sets);
    return mask;
}

// Reads the first or second number of a one-line file. Returns 0 if there is none, as for "max".
static long read_number(const char *root, const char *group, const char *name, int column)
{
    char text[64];
    text_file_read(text, sizeof text, "%s%s/%s", root, group, name);
    const char *field = column > 0 ? strchr(text, ' ') : text;
    return field ? strtol(field, NULL, 10) : 0;
}

// Where each version of control groups keeps the quota and its period.
struct quota_files {
    const char *root, *quota, *period;
    int period_column;
};

static const struct quota_files version_1 = {"/sys/fs/cgroup/cpu", "cpu.cfs_quota_us",
                                             "cpu.cfs_period_us", 0};
static const struct quota_files version_2 = {"/sys/fs/cgroup", "cpu.max", "cpu.max", 1};

// Lowers `cpus` to the quota of the group and of each group above it. It overwrites `group`.
static int apply_quotas(const struct quota_files *files, char *group, int cpus)
{
    for (;;) {
        long quota = read_number(files->root, group, files->quota, 0);
        long period =
            quota > 0 ? read_number(files->root, group, files->period, files->period_column) : 0;
        if (period > 0 && (quota - 1) / period + 1 < cpus)
            cpus = (int)((quota - 1) / period + 1);
        char *last = strrchr(group, '/');
        if (!last)
            return cpus;
        *last = '\0';
    }
}

int cpus_usable(void)
{
    const struct cpu_mask mask = cpus_allowed();
    return cpus_within_quota(&mask);
}

int cpus_within_quota(const struct cpu_mask *mask)
{
    int cpus = CPU_COUNT_S(sizeof *mask, mask->sets);
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups)
        return cpus;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, groups)) { // number:controllers:/path
        line[strcspn(line, "\n")] = '\0';
        char *group = strchr(line, '/');
        if (group && strncmp(line, "0::", 3) == 0)
            cpus = apply_quotas(&version_2, group, cpus);
        else if (group && (strstr(line, ":cpu,") || strstr(line, ":cpu:") || strstr(line, ",cpu:")))
            cpus = apply_quotas(&version_1, group, cpus);
    }
    fclose(groups);
    return cpus;
}
