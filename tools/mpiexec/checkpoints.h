// The keeper's part in checkpoints: it takes requests, keeps the schedule, and has a worker process
// do each save or restore, one at a time.
#pragma once

#include "boot/protocol.h"
#include "checkpoint/report.h"
#include "options.h"

#include <limits.h>

// Shared by the front process, the keeper and the worker.
struct checkpoint_record {
    uint64_t lineage;
    uint64_t number; // of the job's last checkpoint; 0 before the first
    char directory[PATH_MAX];
    // Of the worker.
    bool holds_job;
    bool has_ended_well;
    char words[REPORT_TEXT]; // its summary, or its problem
};

extern struct checkpoint_record *checkpoint_record;

// In the front process, once. Ends it if the options do not fit together, or the directory is bad.
void checkpoints_configure(struct options *options);

// Returns a descriptor that is readable when checkpoints_poll has work.
int checkpoints_start(const struct options *options);
void checkpoints_poll(void);
bool checkpoints_busy(void);

// Takes over both descriptors; `directory` may be -1.
void checkpoints_request(int socket, const struct boot_request *request, int directory);
// The signal of --checkpoint-on has come.
void checkpoints_signalled(void);

// Has the worker call `restore`. The job fails if that gives up.
void checkpoints_restore(void (*restore)(void));
