// How much more memory this process can take.
#include "capacity.h"

#include "common/text_file.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MARGIN = 16 << 20, RESERVE_STEP = 64 << 20, NO_NUMBER = -1 };

// Where each version of control groups keeps its figures. Cached files can be dropped to make room.
struct memory_files {
    const char *root, *limit, *usage, *cached[2];
};

static const struct memory_files version_1 = {"/sys/fs/cgroup/memory",
                                              "memory.limit_in_bytes",
                                              "memory.usage_in_bytes",
                                              {"total_inactive_file ", "total_active_file "}};
static const struct memory_files version_2 = {
    "/sys/fs/cgroup", "memory.max", "memory.current", {"inactive_file ", "active_file "}};

// Returns the number on the first line that starts with the label.
static int64_t read_figure(const char *folder, const char *name, const char *label)
{
    char text[8192], *end;
    const char *line = text_file_read(text, sizeof text, "%s/%s", folder, name);
    while (line && strncmp(line, label, strlen(label)) != 0)
        line = (line = strchr(line, '\n')) ? line + 1 : NULL;
    const char *digits = line ? line + strlen(label) : "";
    const int64_t figure = strtoll(digits, &end, 10);
    return end == digits ? NO_NUMBER : figure;
}

static int64_t left_in_group(const struct memory_files *files, const char *folder)
{
    const int64_t limit = read_figure(folder, files->limit, "");
    if (limit == NO_NUMBER || limit > INT64_MAX / 2)
        return INT64_MAX;
    int64_t used = read_figure(folder, files->usage, "");
    for (size_t i = 0; i < length_of(files->cached); i++)
        used -= max64(read_figure(folder, "memory.stat", files->cached[i]), 0);
    return limit - max64(used, 0);
}

static int64_t left_in_hierarchy(const struct memory_files *files, const char *group)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%.*s", files->root, (int)strcspn(group, "\n"), group);
    int64_t left = left_in_group(files, folder);
    for (char *last; (last = strrchr(folder + strlen(files->root), '/'));) {
        *last = '\0';
        left = min64(left, left_in_group(files, folder));
    }
    return left;
}

int64_t memory_available(void)
{
    const int64_t kibibytes = read_figure("/proc", "meminfo", "MemAvailable:");
    int64_t left = kibibytes == NO_NUMBER ? INT64_MAX : kibibytes << 10;
    FILE *groups = fopen("/proc/self/cgroup", "re");
    char line[PATH_MAX];
    while (groups && fgets(line, sizeof line, groups)) {
        const char *memory = strstr(line, ":memory:");
        if (memory)
            left = min64(left, left_in_hierarchy(&version_1, memory + strlen(":memory:")));
        else if (strncmp(line, "0::", 3) == 0)
            left = min64(left, left_in_hierarchy(&version_2, line + 3));
    }
    if (groups)
        fclose(groups);
    return max64(left - MARGIN, 0);
}

bool shm_reserve_checked(struct shm_block block, int64_t bytes)
{
    while (bytes > 0) {
        const int64_t step = min64(bytes, RESERVE_STEP);
        if ((bytes >= LEAST_CHECKED_BYTES && bytes > memory_available()) ||
            !shm_reserve(block, step))
            return false;
        block.offset += step;
        bytes -= step;
    }
    return true;
}
