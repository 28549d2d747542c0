// Finds the paths that the job is done with, and records how it left them. A restart can then tell
// what somebody else has changed, even if nothing saw the job end.
//
// A sweep has three steps. The second is slow and does not use the journal, so the job need not
// wait.
#pragma once

#include "journal.h"

struct sweep {
    TABLE_OF(struct sweep_item {
        char *path;
        struct writer writer;
        struct file_state state;
    })
    items;
};

void sweep_begin(struct sweep *sweep, struct journal *journal);
// `roots` ends with 0. They and their descendants are the job's processes.
void sweep_look(struct sweep *sweep, const pid_t *roots);
// The journal is NULL if it has been closed, or has begun another segment.
void sweep_end(struct sweep *sweep, struct journal *journal);
