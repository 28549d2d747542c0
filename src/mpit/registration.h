// A registration: a tool's callbacks for one type of event.
#pragma once

#include "base/lock.h"
#include "events.h"

#include <mpi.h>

enum safety { SAFETY_NONE, SAFETY_RESTRICTED, SAFETY_THREAD, SAFETY_SIGNAL, SAFETIES };

extern const MPI_T_cb_safety safety_values[SAFETIES];
extern MPI_T_cb_safety safeties_to_show[SAFETIES]; // as passed to callbacks, in the program's ABI

// A callback never changes, so a thread that raises an event never sees a mismatched user_data.
struct event_callback {
    MPI_T_event_cb_function *function;
    void *user_data;
    struct event_callback *next; // in the list of all that the registration ever had
};

// `state` is REGISTRATION_OPEN plus the references: one while open, and one per undelivered event.
enum { REGISTRATION_OPEN = 1, REGISTRATION_REFERENCE = 2 };

// Registrations are reused and never leave their type's list, so raising an event takes no lock.
struct registration {
    _Atomic uint64_t state;
    _Atomic bool in_use;
    enum event_type type;
    const void *_Atomic subject;
    struct event_callback *_Atomic chosen[SAFETIES]; // the lowest filled slot at or above the level
    struct event_callback *slots[SAFETIES];
    struct event_callback *callbacks;
    MPI_T_event_dropped_cb_function *_Atomic dropped_handler;
    _Atomic int64_t dropped;
    MPI_T_event_free_cb_function *free_callback;
    void *free_data;
    struct registration *next;
} line_aligned;

extern struct registration *_Atomic registrations[EVENT_TYPES];

// The acquire pairs with the release in take_registration.
#define for_each_registration(each, type)                                        \
    for (struct registration *each = load_acquire(&registrations[type]); (each); \
         (each) = (each)->next)

// Drops a closed registration's own reference. Hold no lock, since the free callback may run.
void registration_release(struct registration *registration);

// Returns the number of dropped events that have not been reported, and resets it.
int64_t registration_take_drops(struct registration *registration);

// Delivers the events that the thread raised while it held a lock.
void events_after_unlock(struct thread *thread);
