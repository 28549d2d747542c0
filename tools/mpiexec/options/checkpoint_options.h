// mpiexec's options about checkpoints.
#pragma once

#include "image/store/format.h"

#include <stdbool.h>

struct checkpoint_options {
    struct checkpoint_policy policy;
    bool has_restarts; // policy.restarts was given, if only as 0
    bool is_forced;    // restart even if files have changed since the checkpoint
    bool has_no_journal;
    const char *directory; // the default directory for checkpoints; may be NULL
    const char *restart;   // the directory to restart from, in place of programs
    uint64_t restart_from; // which checkpoint; 0 for the newest
};

// With this option mpiexec is a blank process, which sleeps until a restore turns it into a rank.
#define BLANK_OPTION "blank-for-restart"

#define CHECKPOINT_HELP                                                                       \
    "Checkpoints (see also `lucid checkpoint`, `lucid restart` and `lucid list`):\n"          \
    "  --checkpoint-dir DIR     where to save the job\n"                                      \
    "  --checkpoint-every TIME  save it regularly: 500ms, 10m, 2h\n"                          \
    "  --checkpoint-on SIGNAL   save it on that signal; after TERM, INT or HUP, stop it\n"    \
    "  --checkpoint-keep N      keep its newest N checkpoints (default 2)\n"                  \
    "  --restart-on-failure N   go back to the last one if a rank is killed, up to N times\n" \
    "  --no-file-journal        do not record changes to files, which a restart then leaves\n"

enum checkpoint_option {
    OPTION_CHECKPOINT_DIR = 1000,
    OPTION_CHECKPOINT_EVERY,
    OPTION_CHECKPOINT_ON,
    OPTION_CHECKPOINT_KEEP,
    OPTION_RESTART_ON_FAILURE,
    OPTION_RESTART,
    OPTION_RESTART_FROM,
    OPTION_FORCE,
    OPTION_NO_JOURNAL,
    OPTION_BLANK,
};

// Returns false if the code is not a checkpoint option.
bool checkpoint_option_apply(struct checkpoint_options *options, int code, const char *value);
