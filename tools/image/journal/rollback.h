// Carries out a plan. Each change is announced to the recorder first, like one of the job's own. So
// a rollback that is cut short can be done again, and later checkpoints can still be restarted.
#pragma once

#include "plan.h"
#include "set_aside.h"

struct rollback {
    int recorder;        // a connection to it
    const char *segment; // the folder of the segment that it is writing
    struct set_aside aside;
    uint64_t restored, removed; // how many paths
};

// Gives up if it cannot.
void roll_back(struct rollback *rollback, const struct plan *plan);
