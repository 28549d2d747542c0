// The process that saves or restores one node's ranks, and its keeper's dealings with it.
#pragma once

#include "image/report.h"
#include "options.h"

#include <limits.h>

// Shared by the front process, the keeper and the worker.
struct checkpoint_record {
    uint64_t lineage;
    uint64_t number; // of the job's last checkpoint; 0 before the first
    char directory[PATH_MAX];
    bool input_goes_on; // all that the last run read of our standard input has reached another node
    // Of the worker.
    bool holds_job;
    bool has_ended_well;
    char words[REPORT_TEXT]; // its summary, or its problem
};

extern struct checkpoint_record *checkpoint_record;

// In the front process, once.
void worker_configure(const struct options *options);

// In the keeper: hears all that the worker has said, which may explain a rank's death.
void worker_drain(void);
