// The info hints of a file.
#pragma once

#include "core/comm.h"
#include "io/file_system.h"
#include "object/info.h"

struct file_hints {
    int64_t buffer_size; // of the file that one rank handles at a time
    int aggregators;     // ranks that read and write for the others; 0 if each does its own
    int wanted_aggregators;
    bool aggregators_were_given;
    struct striping striping; // the same on all ranks
    int permissions;          // of a new file
    struct info *memory_kinds;
};

struct file_hints hints_default(const struct comm *comm);
// Values that make no sense are ignored, and others are brought into range.
int hints_take(struct file_hints *hints, const struct comm *comm, const struct info *info);

// What the hints ask of a new file.
struct striping hints_wanted_striping(const struct info *info);
// Fits the defaults to the layout of the open file.
void hints_take_striping(struct file_hints *hints, struct striping striping);
// How much of the file an aggregator handles at a time: whole stripes, if it has any.
int64_t hints_window_size(const struct file_hints *hints);
