// Uses the cheaper method, and now and then tries the other for a few messages.
#include "method.h"

#include "common/log.h"

#include <string.h>

enum { FIRST_CLASS_BITS = 16, FIRST_TRIAL = 32, TRIAL_INTERVAL = 128, LONGEST_INTERVAL = 2048 };

// A single copy leaves the sender's cache lines shared with the receiver, which makes the program's
// next writes to them slower. That cost is not in the samples, so a single copy must win clearly.
// It is a larger part of the whole where the copy needs no system call.
#define MARGIN(is_shared) ((is_shared) ? 0.6F : 0.75F)

struct method_costs *method_costs_for(struct method_table *table, int64_t bytes, bool is_shared)
{
    const int64_t class = max64(log2_ceiling(bytes) - FIRST_CLASS_BITS + 1, 0) / 2;
    struct method_costs *costs = &table->costs[is_shared][min64(class, METHOD_SIZE_CLASSES - 1)];
    if (!costs->next_trial)
        *costs = (struct method_costs){
            .next_trial = FIRST_TRIAL, .is_shared = is_shared, .prefers_single_copy = is_shared};
    return costs;
}

// The least sample ignores interruptions, and the cold caches at the start of a trial.
static float cost_of(const struct method_costs *costs, bool single_copy)
{
    float least = 0;
    for (int i = 0; i < METHOD_SAMPLES; i++) {
        const float sample = costs->latest[single_copy][i];
        least = sample && (!least || sample < least) ? sample : least;
    }
    return least;
}

// The worse the other method is, the more seldom it is tried, so trials cost about 1%.
static uint16_t next_interval(const struct method_costs *costs)
{
    const float used = cost_of(costs, costs->prefers_single_copy);
    const float other = cost_of(costs, !costs->prefers_single_copy);
    const float interval = TRIAL_INTERVAL * (used && other > used ? other / used : 1);
    return interval < LONGEST_INTERVAL ? (uint16_t)interval : LONGEST_INTERVAL;
}

bool method_choose(struct method_costs *costs)
{
    if (costs->messages++ < costs->next_trial)
        return costs->prefers_single_copy;
    if (costs->messages <= costs->next_trial + METHOD_SAMPLES)
        return !costs->prefers_single_copy;
    const float one = cost_of(costs, true), two = cost_of(costs, false);
    if (one && two && costs->prefers_single_copy != (one < MARGIN(costs->is_shared) * two)) {
        costs->prefers_single_copy ^= true;
        log_debug("large messages now take %s: a byte costs %.3f ns with one and %.3f with two",
                  costs->prefers_single_copy ? "one copy" : "two copies", one, two);
    }
    costs->next_trial = next_interval(costs);
    costs->messages = 0;
    return costs->prefers_single_copy;
}

void method_record(struct method_costs *costs, bool was_single_copy, int64_t bytes,
                   int64_t nanoseconds)
{
    float *samples = costs->latest[was_single_copy];
    memmove(samples + 1, samples, (METHOD_SAMPLES - 1) * sizeof *samples);
    samples[0] = (float)nanoseconds / (float)bytes;
}
