// What each performance variable is, and where its value comes from. Private to this layer.
#pragma once

#include "counters.h"
#include "tool.h"

// The unit of a raw value. With any but the first, the tool gets a double.
enum scale { SCALE_WHOLE, SCALE_NANOSECONDS, SCALE_TICKS, SCALE_MILLIONTHS };

enum shape { SHAPE_ONE, SHAPE_COMM, SHAPE_PEERS }; // per process, communicator or member of one

struct pvar {
    const char *name, *description;
    int class;
    enum category category;
    enum scale scale;
    enum shape shape;
    int length;         // of an array of fixed length, or else 0
    const char *states; // a list of names
    // The value comes from the first of these that is set. None of them takes a lock.
    struct gauge *gauge;
    struct gauge *(*gauge_of)(void *comm);
    uint64_t (*probe)(void *comm, int element);
    uint64_t (*read)(size_t argument, void *comm, int element);
    size_t argument;
};

extern const struct pvar pvar_table[];
extern const int pvar_count;

struct gauge *pvar_gauge(const struct pvar *pvar, void *comm);
// Counters give their total since the process began; watermarks, their level.
uint64_t pvar_raw(const struct pvar *pvar, void *comm, int element);

static inline bool pvar_is_watermark(const struct pvar *pvar)
{
    return pvar->class == MPI_T_PVAR_CLASS_HIGHWATERMARK ||
           pvar->class == MPI_T_PVAR_CLASS_LOWWATERMARK;
}

// Variables without a history only show a current value, and cannot be started, written or reset.
static inline bool pvar_has_history(const struct pvar *pvar)
{
    return pvar_is_watermark(pvar) || pvar->class == MPI_T_PVAR_CLASS_COUNTER ||
           pvar->class == MPI_T_PVAR_CLASS_AGGREGATE || pvar->class == MPI_T_PVAR_CLASS_TIMER;
}

void pvars_note_lock_wait(enum lock_class class, int64_t nanoseconds, int holder);
