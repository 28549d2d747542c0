// Counts the collectives, and raises their events.
#include "collectives.h"

#include "events.h"

#include <assert.h>

void collective_report_begin(struct collective_run *run)
{
    assert(run->algorithm >= 0 && run->algorithm < MOST_ALGORITHMS);
    tell_tool_observer(collective_begun, run);
    if (only_recording())
        return;
    struct collective_counts *counts = &own_measures()->collectives[run->which];
    tally(&counts->calls, 1);
    tally(&counts->bytes, run->bytes);
    tally(&counts->by_algorithm[run->algorithm], 1);
    event_raise(collective_begin, NULL, (int64_t)run->communicator, run->which, run->algorithm,
                run->bytes);
    run->start = ticks_now();
}

void collective_report_end(const struct collective_run *run)
{
    tally(&own_measures()->collectives[run->which].time, ticks_since(run->start));
    event_raise(collective_end, NULL, (int64_t)run->communicator, run->which, run->algorithm,
                run->bytes);
}
