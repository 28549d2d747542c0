// Choosing and measuring the collectives of collectives.def.
#pragma once

#include "counters.h"
#include "settings.h"

// A communicator's chosen and last used algorithms. All zeros leaves each choice to the setting.
struct tuning {
    _Atomic uint8_t wanted[COLLECTIVES], used[COLLECTIVES];
    _Atomic uint8_t last; // the most recent collective, plus 1
};

// The algorithm that the user asks for on this communicator, or 0 for the library's choice.
static inline int collective_wanted(const struct tuning *tuning, enum collective which)
{
    const int own = load_relaxed(&tuning->wanted[which]);
    return own ? own : (int)load_relaxed(&settings.algorithms[which]);
}

// One execution of a collective. The caller fills in the first four fields.
struct collective_run {
    enum collective which;
    int algorithm;
    uint64_t communicator; // its id
    int64_t bytes;         // that this rank sends, or if none, receives
    int64_t start;         // 0 if no tool was measuring when it began
};

void collective_report_begin(struct collective_run *run);
void collective_report_end(const struct collective_run *run);

static inline void collective_begin(struct tuning *tuning, struct collective_run *run)
{
    if (MEASURING_IS_BUILT) {
        store_relaxed(&tuning->used[run->which], (uint8_t)run->algorithm);
        store_relaxed(&tuning->last, (uint8_t)(run->which + 1));
    }
    run->start = 0;
    if (measuring())
        collective_report_begin(run);
}

// The thread that calls this need not be the one that began the collective.
static inline void collective_end(const struct collective_run *run)
{
    if (MEASURING_IS_BUILT && unlikely(run->start))
        collective_report_end(run);
}
