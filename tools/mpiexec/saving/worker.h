// The worker is a child of the supervisor that saves or restores one node's ranks.
#pragma once

#include "image/report.h"
#include "mpiexec/options/options.h"

#include <limits.h>
#include <stdbool.h>

// Shared by the front process, the supervisor and the worker.
struct checkpoint_record {
    uint64_t lineage;
    uint64_t number; // of the job's last checkpoint; 0 before the first
    char directory[PATH_MAX];
    bool input_goes_on; // all standard input that the last run read has reached its rank
    // The worker sets these. While it `holds_job`, the ranks cannot continue without it.
    bool holds_job;
    bool has_ended_well;
    char words[REPORT_TEXT]; // the worker's summary, or its error message
};

extern struct checkpoint_record *checkpoint_record;

// In the front process, once.
void worker_configure(const struct options *options);

// In the supervisor: handles all pending messages of the worker, which may explain a rank's death.
void worker_drain(void);

// The lists of ranks that a worker needs in order to save the job.

// In the worker: asks the supervisor for a struct roster, which lists this node's ranks, or the
// root's supervisor for a struct census, which lists the ranks of all nodes. The caller frees the
// result.
void *roster_ask(int channel, enum report_kind which);
// In the supervisor: answers such a request.
void roster_answer(int channel, enum report_kind which, bool is_ending);
