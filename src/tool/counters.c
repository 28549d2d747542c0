// The storage behind counters and gauges.
#include "tool/counters.h"

#include "base/fatal.h"

#include <stdlib.h>

_Atomic bool tool_is_attached;

#define GAUGE(name, ...) struct gauge gauge_##name;
#include "tool/each_counter.h"

struct thread_measures *measures_create(void)
{
    struct thread_measures *measures = allocate_lines_or_die(sizeof *measures);
    store_release(&thread_self()->measures, measures); // pairs with sum_over_threads
    return measures;
}

void mark_raise(_Atomic uint64_t *high, uint64_t word)
{
    uint64_t seen = load_relaxed(high);
    while ((seen & 1) && seen < word && !atomic_compare_exchange_weak(high, &seen, word))
        continue;
}

void mark_lower(_Atomic uint64_t *low, uint64_t word)
{
    uint64_t seen = load_relaxed(low);
    while ((seen & 1) && seen > word && !atomic_compare_exchange_weak(low, &seen, word))
        continue;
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
