// Turns blank processes into the saved ones. It takes a process of its own, which ends on failure.
#pragma once

#include "directory.h"

#include <sys/types.h>

struct restore_order {
    struct directory directory, part; // the second has the manifest, and may be the first
    struct manifest *manifest;
    int part_number;
    bool is_forced;     // it goes on although files are not as they should be
    bool has_journal;   // the job's changes to files are recorded from here on
    bool input_goes_on; // the standard input is the job's own, from just where its log ends
    int (*start_recorder)(void); // this node's; returns an errno
    // A process for each of the manifest's that had not ended, with the streams that it is to have.
    const pid_t *pids;
    uint64_t launcher;
};

// None of the job runs, on any node, until all of the checkpoint has been verified.
void checkpoint_restore(const struct restore_order *order);
