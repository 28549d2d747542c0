// A sweep finds the paths that the job has closed, and records their final states. A restart can
// then tell what somebody else has changed, even if the job's end was not observed.
//
// It has three steps. The second is slow but does not use the journal, so it runs without a lock.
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
// `journal` is NULL if it has been closed or has begun another segment meanwhile.
void sweep_end(struct sweep *sweep, struct journal *journal);
