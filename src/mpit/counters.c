// The storage behind counters and gauges.
#include "counters.h"

#include "base/fatal.h"

#include <stdlib.h>

_Atomic bool tool_is_attached, tool_has_handles;

#define GAUGE(name, ...) struct gauge gauge_##name;
#include "each_counter.h"

struct thread_measures *measures_create(void)
{
    struct thread_measures *measures = allocate_lines_or_die(sizeof *measures);
    store_release(&thread_self()->measures, measures); // pairs with sum_over_threads
    return measures;
}

// Moves each running watermark that the level has passed. Returns the level of the nearest
// watermark, or `bound` if that is nearer. The loads pair with the stores in pvar.c.
static int64_t move_marks(struct gauge *gauge, int64_t level, bool up, int64_t bound)
{
    const uint64_t word = 2 * level + 1;
    for (struct mark *mark = atomic_load(&gauge->marks); mark; mark = mark->next) {
        _Atomic uint64_t *place = up ? &mark->high : &mark->low;
        uint64_t seen = atomic_load(place);
        while ((seen & 1) && (up ? seen < word : seen > word))
            if (atomic_compare_exchange_weak(place, &seen, word))
                seen = word;
        if (seen & 1)
            bound = (up ? min64 : max64)(bound, (int64_t)(seen / 2));
    }
    return bound;
}

void gauge_rose(struct gauge *gauge, int64_t level)
{
    move_marks(gauge, level, true, 0);
}

// If gauge_reset_bounds runs meanwhile, the exchange fails, so that its reset is not lost.
static void renew_bound(struct gauge *gauge, _Atomic int64_t *bound, bool up, int64_t far)
{
    atomic_store(bound, far);
    const int64_t nearest = move_marks(gauge, load_relaxed(&gauge->value), up, far);
    atomic_compare_exchange_strong(bound, &far, nearest);
}

void queue_passed_ceiling(struct gauge *gauge)
{
    renew_bound(gauge, &gauge->ceiling, true, INT64_MAX);
}

void queue_passed_floor(struct gauge *gauge)
{
    renew_bound(gauge, &gauge->floor, false, 0);
}

void gauge_reset_bounds(struct gauge *gauge)
{
    atomic_store(&gauge->ceiling, 0);
    atomic_store(&gauge->floor, INT64_MAX);
}

void gauge_change(struct gauge *gauge, int64_t amount)
{
    if (MEASURING_IS_BUILT)
        gauge_rose(gauge, atomic_fetch_add(&gauge->value, amount) + amount);
}

void gauge_destroy(struct gauge *gauge)
{
    for (struct mark *mark = load_relaxed(&gauge->marks), *next; mark; mark = next) {
        next = mark->next;
        free(mark);
    }
}
