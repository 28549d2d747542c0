// Carries out a plan. Each change is first announced to the recorder, like a change by the job, so
// that an interrupted rollback can be repeated and later checkpoints can still be restarted.
#pragma once

#include "plan.h"
#include "set_aside.h"

struct rollback {
    const char *segment; // the folder of the segment that the recorder is writing
    struct set_aside aside;
    uint64_t restored, removed; // how many paths
};

// Calls give_up on failure.
void roll_back(struct rollback *rollback, const struct plan *plan);
