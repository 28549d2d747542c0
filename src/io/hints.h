// The info hints of a file. Private to this folder.
#pragma once

#include "core/comm.h"
#include "io/file_system.h"
#include "object/info.h"

struct file_hints {
    int64_t buffer_size; // cb_buffer_size: how much of the file a rank handles at a time
    int aggregators;     // cb_nodes: the ranks that read and write in two-phase I/O
    bool two_phase;      // collective_buffering
    bool aggregators_were_given;
    struct striping striping; // the same on all ranks
    int permissions;          // of a new file
    struct info *memory_kinds;
};

struct file_hints hints_default(const struct comm *comm);
// Applies `info`, which may be NULL. Invalid values are ignored, and others are clamped to range.
int hints_take(struct file_hints *hints, const struct comm *comm, const struct info *info);

// The striping that the hints request for a new file.
struct striping hints_wanted_striping(const struct info *info);
// Records the striping of the open file, and fits the default number of aggregators to it.
void hints_take_striping(struct file_hints *hints, struct striping striping);
// How much of the file an aggregator handles at a time; whole stripes if the file is striped.
int64_t hints_domain_size(const struct file_hints *hints);
