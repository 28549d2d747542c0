// The cut: a moment at which every process of the job stands still, and none holds a pin.
//
// Nothing is drained. What is in flight lies in the job's shared memory, which is saved too, or
// in that of a sender on the network. With company, all nodes prepare before any holds its ranks.
#pragma once

#include "common/anchor.h"
#include "save.h"
#include "tracee.h"

// A rank that is being saved.
struct subject {
    struct member member;
    struct tracee tracee;
    uint64_t anchor_at;
    struct anchor anchor; // as it was last read
    int steps;            // asked of its listeners; 0 once they have been told that it is over
};

struct cut {
    struct roster *roster;
    struct subject **subjects; // beside the roster's members; NULL for one that has ended
    int64_t began;             // when the job was first held up
};

#define cut_for_each(subject, index, cut)                           \
    for (uint32_t index = 0; index < (cut)->roster->count; index++) \
        for (struct subject *subject = (cut)->subjects[index]; subject; subject = NULL)

// Returns NULL, or an obstacle. It looks first while the job still runs, and then again.
typedef const char *survey_function(const struct cut *cut, bool is_held);

// Holds the job, at a moment when `survey` returns NULL. While that names an obstacle it tries
// again, for a few seconds. If this process gives up from here on, the job goes on.
struct cut *cut_make(const struct save_order *order, survey_function *survey);

// Lets the job go on. Returns for how many nanoseconds it stood still.
int64_t cut_release(void);
void cut_kill(void);
// Waits a little for the ranks to be back on the network, so that they get on between checkpoints.
void cut_await_return(void);

// Adds to a counter of each anchor. A process that has ended is passed over.
void cut_count(size_t offset, uint64_t amount);
