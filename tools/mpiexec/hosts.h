// The hosts that a job may use: from lists, files and Slurm's allocation, as people write them.
#pragma once

#include "common.h"

#include <stdbool.h>

struct hosts {
    struct words names;      // each once; the first is this host
    struct host_list *lists; // all that have been read
    void *known_names;       // a tree of tsearch
    bool has_this_host;      // a list names it
};

struct host_list {
    struct host_place {
        int host; // its index in the names
        int slots;
    } * places;
    size_t count;
    struct host_list *older;
    long slots;         // of all places
    bool has_slots;     // it says how many ranks go where; else each place has one slot
    bool is_allocation; // Slurm's
};

// These end the command if the list is bad; `source` is what the user would call it.
struct host_list *hosts_parse(struct hosts *hosts, const char *source, const char *text);
struct host_list *hosts_read(struct hosts *hosts, const char *source, const char *path);
// NULL outside an allocation.
struct host_list *hosts_of_slurm(struct hosts *hosts);

bool host_is_this(const char *name);
