// The info hints of a file.
#pragma once

#include "core/comm.h"
#include "object/info.h"

struct file_hints {
    int64_t buffer_size; // of the file that one rank handles at a time
    int aggregators;     // ranks that read and write for the others; 0 if each does its own
    int wanted_aggregators;
    int permissions; // of a new file
    struct info *memory_kinds;
};

struct file_hints hints_default(const struct comm *comm);
// Values that make no sense are ignored, and others are brought into range.
int hints_take(struct file_hints *hints, const struct comm *comm, const struct info *info);
