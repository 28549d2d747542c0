// How the library raises the events of events.def.
#pragma once

#include "counters.h"

enum event_type {
#define EVENT(name, ...) EVENT_##name,
#include "events.def"
#undef EVENT
    EVENT_TYPES
};

enum { MOST_ELEMENTS = 6 };

#define EVENT(name, category, bind, description, ...) \
    struct event_##name {                             \
        int64_t __VA_ARGS__;                          \
    };                                                \
    _Static_assert(sizeof(struct event_##name) <= MOST_ELEMENTS * sizeof(int64_t), #name);
#include "events.def"
#undef EVENT

struct event {
    enum event_type type;
    const void *subject; // the object that it is bound to, if its type is bound
    int64_t timestamp;
    union {
        int64_t elements[MOST_ELEMENTS];
#define EVENT(name, ...) struct event_##name name;
#include "events.def"
#undef EVENT
    };
};

// How many registrations each type has, and a bit for each type that has any.
extern _Atomic int event_listeners[EVENT_TYPES] in_this_library;
extern _Atomic uint64_t event_filter in_this_library;

// Tests for several types at once. Types may share a bit, so there can be false positives.
#define EVENT_BIT(name) (UINT64_C(1) << EVENT_##name % 64)
#define events_may_be_wanted(bits) \
    (MEASURING_IS_BUILT && unlikely(load_relaxed(&event_filter) & (bits)))

// The acquire pairs with the registration, so that the clock is calibrated.
#define event_is_wanted(name) \
    (MEASURING_IS_BUILT && unlikely(load_acquire(&event_listeners[EVENT_##name])))

// Call it once, before main. The function then runs whenever a tool registers for an event.
void events_call_on_registration(void (*function)(enum event_type type));

void event_announce(struct event *event);

// Takes all the elements, in order. Under a lock, the event is delivered after the unlock.
#define event_raise(name, subject_, ...)                                            \
    (event_is_wanted(name)                                                          \
         ? event_announce(&(struct event){                                          \
               .type = EVENT_##name, .subject = (subject_), .name = {__VA_ARGS__}}) \
         : (void)0)

struct collective_run;

// Direct callbacks to src/observe. Unlike events, they are never deferred, and they cost less.
struct tool_observer {
    void (*collective_begun)(const struct collective_run *run);
    void (*wait_begun)(void);
    void (*lock_waited)(enum lock_class class, int64_t nanoseconds);
};

extern const struct tool_observer *_Atomic tool_observer;

// The acquire pairs with the store that sets it.
#define tell_tool_observer(what, ...) \
    (load_acquire(&tool_observer) ? load_relaxed(&tool_observer)->what(__VA_ARGS__) : (void)0)

// Delivers buffered events. Call it at a safe point: outside any MPI call, with no lock held.
void events_deliver_waiting(void);
