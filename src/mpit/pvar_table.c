// The table of performance variables, made from the lists of counters, locks and collectives.
#include "collectives.h"
#include "events.h"
#include "mpit/tool_api.h"
#include "pvar.h"

#include <strings.h>

static uint64_t word_at(const void *record, size_t offset, int element)
{
    return load_relaxed((const _Atomic uint64_t *)((const char *)record + offset) + element);
}

static uint64_t sum_over_threads(size_t offset, void *comm, int element)
{
    uint64_t sum = 0;
    thread_for_each (thread) {
        // Pairs with measures_create.
        const struct thread_measures *measures = load_acquire(&thread->measures);
        sum += measures ? word_at(measures, offset, element) : 0;
    }
    return sum;
}

static uint64_t sum_of_lock_class(size_t offset, void *comm, int element)
{
    uint64_t sum = 0;
    thread_for_each (thread)
        sum += word_at(thread->locks, offset, element);
    return sum;
}

static uint64_t sum_of_all_locks(size_t offset, void *comm, int element)
{
    uint64_t sum = 0;
    for (int class = 0; class < LOCK_CLASSES; class ++)
        sum += sum_of_lock_class(offset + class * sizeof(struct lock_counts), comm, element);
    return sum;
}

// These gauges serve only as high watermarks of the waits. Their level stays 0.
static struct gauge longest_waits[LOCK_CLASSES], longest_wait;
static _Atomic int last_contended = LOCK_CLASSES;

void pvars_note_lock_wait(enum lock_class class, int64_t nanoseconds, int holder)
{
    gauge_rose(&longest_waits[class], nanoseconds);
    gauge_rose(&longest_wait, nanoseconds);
    store_relaxed(&last_contended, class);
    tell_tool_observer(lock_waited, class, nanoseconds);
    event_raise(lock_contended, NULL, class, nanoseconds, holder, thread_self()->id);
}

static uint64_t last_contended_class(void *comm, int element)
{
    return load_relaxed(&last_contended);
}

static uint64_t last_algorithm(size_t collective, void *comm, int element)
{
    return load_relaxed(&bound_tuning(comm)->used[collective]);
}

static uint64_t last_collective(void *comm, int element)
{
    const int last = load_relaxed(&bound_tuning(comm)->last);
    return last ? last - 1 : COLLECTIVES;
}

#define PVAR(name_, class_, category_, unit, description_, ...) \
    {.name = "lucid_" name_,                                    \
     .description = description_ ". Unit: " unit ".",           \
     .class = MPI_T_PVAR_CLASS_##class_,                        \
     .category = CATEGORY_##category_,                          \
     __VA_ARGS__},

#define IS_CLASS(class, name) (MPI_T_PVAR_CLASS_##class - MPI_T_PVAR_CLASS_##name + 1 == 1)
#define SCALE_OF(class) \
    (IS_CLASS(class, TIMER) ? SCALE_TICKS : IS_CLASS(class, PERCENTAGE) ? SCALE_MILLIONTHS : 0)
#define AS_ONE .shape = SHAPE_ONE
#define AS_COMM .shape = SHAPE_COMM
#define AS_PEERS .shape = SHAPE_PEERS
#define AS_ARRAY(length_) .length = (length_)
#define SUMMED(field) .read = sum_over_threads, .argument = offsetof(struct thread_measures, field)

#define COUNTER(name, class, category, unit, description)                     \
    PVAR(#name, class, category, unit, description, .scale = SCALE_OF(class), \
         SUMMED(counters[COUNTER_##name]))

#define GAUGE(name, category, unit, description)                            \
    PVAR(#name, LEVEL, category, unit, description, .gauge = &gauge_##name) \
    PVAR(#name, HIGHWATERMARK, category, unit, description " (the most)", .gauge = &gauge_##name)

#define PROBE(name, class, category, shape_, unit, description)                            \
    PVAR(#name, class, category, unit, description, .scale = SCALE_OF(class), AS_##shape_, \
         .probe = probe_##name)

#define STATE(name, category, shape_, description, ...)                                       \
    PVAR(#name, STATE, category, "an item", description, AS_##shape_, .states = #__VA_ARGS__, \
         .probe = probe_##name)

#define QUEUE_AS(name, class, category, unit, description)               \
    PVAR(#name, class, category, unit, description, .shape = SHAPE_COMM, \
         .gauge_of = gauge_of_##name)
#define QUEUE(name, category, unit, description)                             \
    QUEUE_AS(name, LEVEL, category, unit, description)                       \
    QUEUE_AS(name, HIGHWATERMARK, category, unit, description " (the most)") \
    QUEUE_AS(name, LOWWATERMARK, category, unit, description " (the least)")

#define LOCK_COUNT(field, sum, first) \
    .read = (sum), .argument = (first) + offsetof(struct lock_counts, field)
#define LOCK_PVARS(prefix, category, which, sum, first, longest)                                  \
    PVAR(prefix "_wait_time", TIMER, category, "seconds", "Time that threads waited for " which,  \
         .scale = SCALE_NANOSECONDS, LOCK_COUNT(wait_time, sum, first))                           \
    PVAR(prefix "_acquired", COUNTER, category, "acquisitions", "How often a thread took " which, \
         LOCK_COUNT(acquired, sum, first))                                                        \
    PVAR(prefix "_contended", COUNTER, category, "acquisitions",                                  \
         "How often a thread had to wait for " which, LOCK_COUNT(contended, sum, first))          \
    PVAR(prefix "_longest_wait", HIGHWATERMARK, category, "seconds",                              \
         "The longest single wait for " which, .scale = SCALE_NANOSECONDS, .gauge = &(longest))   \
    PVAR(prefix "_wait_histogram", COUNTER, category, "waits",                                    \
         "Waits for " which ", by length: under 1 us, under 10 us, and so on to 1 s or more",     \
         .length = LOCK_WAIT_BUCKETS, LOCK_COUNT(waits, sum, first))

#define COLLECTIVE_COUNT(name, field) SUMMED(collectives[COLLECTIVE_##name].field)

#define LOCK(name, description) #name ", "
#define COLLECTIVE(name, ...) #name ", "
static const char lock_class_names[] =
#include "common/locks.def"
    "none";
static const char collective_names[] =
#include "common/settings/collectives.def"
    "none";
#undef LOCK
#undef COLLECTIVE

#define LOCK(name, guarded)                                                            \
    LOCK_PVARS("lock_" #name, lock_classes, "the lock of " guarded, sum_of_lock_class, \
               LOCK_CLASS_##name * sizeof(struct lock_counts), longest_waits[LOCK_CLASS_##name])

#define COLLECTIVE(name, ...)                                                               \
    PVAR(#name "_calls", COUNTER, collectives, "calls", "Rounds of " #name ", in any form", \
         COLLECTIVE_COUNT(name, calls))                                                     \
    PVAR(#name "_bytes", AGGREGATE, collectives, "bytes",                                   \
         "This rank's part in the data of " #name, COLLECTIVE_COUNT(name, bytes))           \
    PVAR(#name "_time", TIMER, collectives, "seconds",                                      \
         "Time from the beginning to the end of each " #name, .scale = SCALE_TICKS,         \
         COLLECTIVE_COUNT(name, time))                                                      \
    PVAR(#name "_calls_by_algorithm", COUNTER, collectives, "calls",                        \
         "Rounds of " #name ", for each item of the enumeration of its algorithms",         \
         .length = ALGORITHMS_OF_##name, COLLECTIVE_COUNT(name, by_algorithm))              \
    PVAR(#name "_last_algorithm", STATE, collectives, "an item",                            \
         "The algorithm of the communicator's most recent " #name, .shape = SHAPE_COMM,     \
         .states = #__VA_ARGS__, .read = last_algorithm, .argument = COLLECTIVE_##name)

// clang-format off
const struct pvar pvar_table[] = {
#include "each_counter.h"
    LOCK_PVARS("lock", locks, "any lock", sum_of_all_locks, 0, longest_wait)
    PVAR("lock_last_contended", STATE, locks, "an item",
         "The class of the lock that a thread last waited for, since a tool first measured",
         .states = lock_class_names, .probe = last_contended_class)
#include "common/locks.def"
    PVAR("last_collective", STATE, collectives, "an item",
         "The collective that last began on the communicator",
         .shape = SHAPE_COMM, .states = collective_names, .probe = last_collective)
#include "common/settings/collectives.def"
};
// clang-format on

const int pvar_count = length_of(pvar_table);

struct gauge *pvar_gauge(const struct pvar *pvar, void *comm)
{
    return pvar->gauge_of ? pvar->gauge_of(comm) : pvar->gauge;
}

uint64_t pvar_raw(const struct pvar *pvar, void *comm, int element)
{
    const struct gauge *gauge = pvar_gauge(pvar, comm);
    if (gauge)
        return load_relaxed(&gauge->value);
    return pvar->probe ? pvar->probe(comm, element) : pvar->read(pvar->argument, comm, element);
}

int lu_t_pvar_get_num(int *num_pvar)
{
    return output_number(pvar_count, num_pvar);
}

int lu_t_pvar_get_index(const char *name, int var_class, int *pvar_index)
{
    REQUIRE_STARTED();
    REQUIRE(name, INVALID);
    for (int index = 0; index < pvar_count; index++)
        if (pvar_table[index].class == var_class && strcasecmp(pvar_table[index].name, name) == 0)
            return output_number(index, pvar_index);
    return MPI_T_ERR_INVALID_NAME;
}

int lu_t_pvar_get_info(int pvar_index, char *name, int *name_len, int *verbosity, int *var_class,
                       MPI_Datatype *datatype, MPI_T_enum *enumtype, char *desc, int *desc_len,
                       int *bind, int *readonly, int *continuous, int *atomic)
{
    REQUIRE_INDEX(pvar_index, pvar_count);
    const struct pvar *pvar = &pvar_table[pvar_index];
    output_text(pvar->name, name, name_len);
    output_text(pvar->description, desc, desc_len);
    OUTPUT(verbosity, category_verbosity(pvar->category));
    OUTPUT(var_class, pvar->class);
    OUTPUT(datatype, pvar->states ? MPI_INT : pvar->scale ? MPI_DOUBLE : MPI_UNSIGNED_LONG_LONG);
    OUTPUT(bind, pvar->shape == SHAPE_ONE ? MPI_T_BIND_NO_OBJECT : MPI_T_BIND_MPI_COMM);
    OUTPUT(readonly, !pvar_has_history(pvar));
    OUTPUT(continuous, !pvar_has_history(pvar));
    OUTPUT(atomic, pvar_has_history(pvar));
    return output_enumeration(pvar->name, pvar->states, enumtype);
}
