// Chooses the clock of events and timers, and measures its rate.
#include "ticks.h"

#include "text_file.h"

#include <string.h>

bool ticks_are_cycles;
int64_t ticks_per_second;

// Takes the quickest of a few tries, since any one may be interrupted.
struct moment ticks_moment(void)
{
    struct moment best = {0, 0};
    int64_t least_gap = INT64_MAX;
    for (int i = 0; i < 8; i++) {
        const int64_t before = clock_now(), ticks = ticks_now(), gap = clock_now() - before;
        if (gap < least_gap) {
            least_gap = gap;
            best = (struct moment){ticks, before + gap / 2};
        }
    }
    return best;
}

void ticks_choose(void)
{
    static bool is_chosen;
    if (is_chosen)
        return;
    char name[16];
    text_file_read(name, sizeof name,
                   "/sys/devices/system/clocksource/clocksource0/current_clocksource");
    ticks_are_cycles = strcmp(name, "tsc\n") == 0;
    is_chosen = true;
}

void ticks_calibrate(void)
{
    if (ticks_per_second)
        return;
    ticks_per_second = SECOND;
    ticks_choose();
    if (!ticks_are_cycles)
        return;
    const struct moment first = ticks_moment();
    while (clock_now() - first.nanoseconds < 2 * MILLISECOND)
        cpu_relax();
    const struct moment last = ticks_moment();
    ticks_per_second = (int64_t)((double)(last.ticks - first.ticks) * SECOND /
                                 (double)(last.nanoseconds - first.nanoseconds));
}
