// Delivers each event to one callback of each registration: at once, later, or not at all.
//
// Callbacks that are not thread safe run only in the thread that has set serial_flag. No thread
// ever waits for that flag. An event that cannot be delivered goes into a buffer of the thread that
// raised it. The next thread to get the flag at a safe point (outside MPI) empties all the buffers.
#include "base/fatal.h"
#include "registration.h"

#include <assert.h>
#include <stdlib.h>

struct buffered_event {
    struct event event;
    struct registration *registration; // the event holds a reference to it
};

struct thread_events {
    int callbacks_running;
    // Events raised under a lock, until the unlock. One round of progress bounds their number.
    struct event *deferred;
    size_t deferred_count, deferred_done, deferred_room;
    // A circular buffer. This thread fills it, and the thread that holds serial_flag empties it.
    struct buffered_event *buffer;
    uint64_t buffer_room;
    _Atomic uint64_t added, taken;
};

#define STANDARD_SAFETIES                                                                 \
    MPI_T_CB_REQUIRE_NONE, MPI_T_CB_REQUIRE_MPI_RESTRICTED, MPI_T_CB_REQUIRE_THREAD_SAFE, \
        MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE
const MPI_T_cb_safety safety_values[SAFETIES] = {STANDARD_SAFETIES};
MPI_T_cb_safety safeties_to_show[SAFETIES] = {STANDARD_SAFETIES};

_Atomic int event_listeners[EVENT_TYPES];
_Atomic uint64_t event_filter;
const struct tool_observer *_Atomic tool_observer;
struct registration *_Atomic registrations[EVENT_TYPES];

static _Atomic bool serial_flag, serial_was_missed;
static _Atomic int registrations_with_drops;

static struct thread_events *events_of(struct thread *thread)
{
    struct thread_events *events = load_relaxed(&thread->events);
    if (unlikely(!events)) {
        events = allocate_lines_or_die(sizeof *events);
        store_release(&thread->events, events); // pairs with deliver_buffers
    }
    return events;
}

static bool try_serialize(struct thread_events *own)
{
    // The acquire pairs with the release in end_serialize.
    return !own->callbacks_running &&
           !atomic_exchange_explicit(&serial_flag, true, memory_order_acquire);
}

// A thread that failed to get the flag may never call MPI again, so this one delivers its events.
static void end_serialize(struct thread *thread)
{
    assert(load_relaxed(&serial_flag));
    store_release(&serial_flag, false);
    if (unlikely(load_relaxed(&serial_was_missed)))
        thread->work_after_call = true;
}

static const struct event_callback *callback_for(struct registration *registration, int safety)
{
    return load_acquire(&registration->chosen[safety]); // pairs with fill_slot
}

// Takes a reference and returns true, unless the registration is closed.
static always_inline bool retain(struct registration *registration)
{
    uint64_t state = load_relaxed(&registration->state);
    while (state & REGISTRATION_OPEN)
        if (atomic_compare_exchange_weak(&registration->state, &state,
                                         state + REGISTRATION_REFERENCE))
            return true;
    return false;
}

int64_t registration_take_drops(struct registration *registration)
{
    const int64_t count = atomic_exchange(&registration->dropped, 0);
    if (count)
        atomic_fetch_sub(&registrations_with_drops, 1);
    return count;
}

static void report_drops(struct thread_events *own, struct registration *registration,
                         enum safety safety)
{
    const struct event_callback *callback = callback_for(registration, safety);
    MPI_T_event_dropped_cb_function *handler = atomic_load(&registration->dropped_handler);
    const int64_t count = callback ? registration_take_drops(registration) : 0;
    if (!count || !handler)
        return;
    own->callbacks_running++;
    handler(count, (MPI_T_event_registration)registration, 0, safeties_to_show[safety],
            callback->user_data);
    own->callbacks_running--;
}

static rarely_called void destroy_registration(struct thread_events *own,
                                               struct registration *registration,
                                               enum safety safety)
{
    report_drops(own, registration, safety);
    registration_take_drops(registration);
    own->callbacks_running++;
    if (registration->free_callback)
        registration->free_callback((MPI_T_event_registration)registration,
                                    safeties_to_show[safety], registration->free_data);
    own->callbacks_running--;
    store_release(&registration->in_use, false); // pairs with take_registration
}

static always_inline void release(struct thread_events *own, struct registration *registration,
                                  enum safety safety)
{
    if (atomic_fetch_sub(&registration->state, REGISTRATION_REFERENCE) == REGISTRATION_REFERENCE)
        destroy_registration(own, registration, safety);
}

// MPI wants drops reported before the source's next event, and all types share one source.
static rarely_called void report_all_drops(struct thread_events *own, enum safety safety)
{
    for (int type = 0; type < EVENT_TYPES; type++) {
        for_each_registration (registration, type) {
            if (load_relaxed(&registration->dropped) && retain(registration)) {
                report_drops(own, registration, safety);
                release(own, registration, safety);
            }
        }
    }
}

static never_inline void drop_event(struct registration *registration)
{
    counter_tally(events_dropped, 1);
    if (load_relaxed(&registration->dropped_handler) &&
        !atomic_fetch_add(&registration->dropped, 1))
        atomic_fetch_add(&registrations_with_drops, 1);
    thread_current->work_after_call = true;
}

// Releases the event's reference. The event is dropped if its registration has closed meanwhile.
static always_inline void deliver(struct thread_events *own, struct registration *registration,
                                  struct event *event, enum safety safety)
{
    if (unlikely(load_relaxed(&registrations_with_drops)))
        report_all_drops(own, safety);
    const struct event_callback *callback = callback_for(registration, safety);
    if (likely(callback && load_relaxed(&registration->state) & REGISTRATION_OPEN)) {
        own->callbacks_running++;
        callback->function((MPI_T_event_instance)event, (MPI_T_event_registration)registration,
                           safeties_to_show[safety], callback->user_data);
        own->callbacks_running--;
    } else {
        drop_event(registration);
    }
    release(own, registration, safety);
}

// The buffer is resized to the setting event_buffer only while it is empty.
static never_inline bool buffer_has_room(struct thread_events *own)
{
    const uint64_t limit = setting(event_buffer);
    // The acquire pairs with the release in deliver_buffer, after which the slots can be reused.
    const uint64_t used = load_relaxed(&own->added) - load_acquire(&own->taken);
    if (unlikely(!used && own->buffer_room < limit)) {
        free(own->buffer);
        const uint64_t room = UINT64_C(1) << log2_ceiling(limit);
        own->buffer = reallocarray(NULL, room, sizeof *own->buffer);
        own->buffer_room = own->buffer ? room : 0;
    }
    return used < limit && used < own->buffer_room;
}

static never_inline void postpone(struct thread_events *own, struct registration *registration,
                                  const struct event *event)
{
    const uint64_t place = load_relaxed(&own->added);
    assert(place - load_relaxed(&own->taken) < own->buffer_room);
    own->buffer[place & (own->buffer_room - 1)] = (struct buffered_event){*event, registration};
    store_release(&own->added, place + 1); // pairs with deliver_buffer
    counter_tally(events_buffered, 1);
    thread_current->work_after_call = true;
}

// The safety level that is required of a callback which runs here under serial_flag.
static enum safety serial_safety(const struct thread *thread)
{
    return thread->call ? SAFETY_RESTRICTED : SAFETY_NONE;
}

static always_inline void route_event(struct thread *thread, struct thread_events *own,
                                      struct registration *registration, struct event *event)
{
    const enum safety least = serial_safety(thread);
    const struct event_callback *callback = callback_for(registration, least);
    const bool has_safe_one = callback && callback_for(registration, SAFETY_THREAD);
    // Concurrent threads do not compete for serial_flag if a thread-safe callback exists.
    if (callback && !(has_safe_one && threads_are_concurrent) && try_serialize(own)) {
        deliver(own, registration, event, least);
        end_serialize(thread);
    } else if (has_safe_one) {
        deliver(own, registration, event, SAFETY_THREAD);
    } else if (callback_for(registration, SAFETY_NONE) && buffer_has_room(own)) {
        postpone(own, registration, event);
    } else {
        drop_event(registration);
        release(own, registration, SAFETY_THREAD);
    }
}

static always_inline void dispatch(struct thread *thread, struct thread_events *own,
                                   struct event *event)
{
    for_each_registration (registration, event->type) {
        if (load_relaxed(&registration->subject) != event->subject || !retain(registration))
            continue;
        // The registration may have been freed and reused between the first test and retain.
        if (unlikely(load_relaxed(&registration->subject) != event->subject)) {
            release(own, registration, SAFETY_THREAD);
            continue;
        }
        counter_tally(events_raised, 1);
        route_event(thread, own, registration, event);
    }
}

static never_inline void defer_until_unlock(struct thread *thread, struct thread_events *own,
                                            const struct event *event)
{
    if (unlikely(own->deferred_count == own->deferred_room)) {
        own->deferred_room = 2 * own->deferred_room + 64;
        own->deferred = reallocarray(own->deferred, own->deferred_room, sizeof *event);
        if (!own->deferred)
            fatal(1, "out of memory for the events of a tool");
    }
    own->deferred[own->deferred_count++] = *event;
    thread->work_after_unlock = true;
}

void event_announce(struct event *event)
{
    struct thread *thread = thread_self();
    struct thread_events *own = events_of(thread);
    event->timestamp = ticks_now();
    if (thread_holds_a_lock(thread))
        defer_until_unlock(thread, own, event);
    else
        dispatch(thread, own, event);
}

// This is reentrant, since a callback may take and release a lock.
void events_after_unlock(struct thread *thread)
{
    struct thread_events *own = events_of(thread);
    thread->work_after_unlock = false;
    while (own->deferred_done < own->deferred_count) {
        struct event event = own->deferred[own->deferred_done++];
        dispatch(thread, own, &event);
    }
    own->deferred_done = own->deferred_count = 0;
}

// Delivers only the events that are there now, since callbacks may raise more without end.
static void deliver_buffer(struct thread_events *own, struct thread_events *from)
{
    const uint64_t end = load_acquire(&from->added);
    for (uint64_t place = load_relaxed(&from->taken); place != end; place++) {
        struct buffered_event waiting = from->buffer[place & (from->buffer_room - 1)];
        store_release(&from->taken, place + 1);
        deliver(own, waiting.registration, &waiting.event, SAFETY_NONE);
    }
}

static void deliver_buffers(struct thread_events *own)
{
    thread_for_each (thread) {
        struct thread_events *events = load_acquire(&thread->events);
        if (events)
            deliver_buffer(own, events);
    }
    if (load_relaxed(&registrations_with_drops))
        report_all_drops(own, SAFETY_NONE);
}

void events_deliver_waiting(void)
{
    struct thread *thread = thread_self();
    if (thread->call)
        return;
    // work_after_call has other uses too, so a thread without events need not take serial_flag.
    if (!load_relaxed(&thread->events) && !load_relaxed(&serial_was_missed)) {
        thread->work_after_call = false;
        return;
    }
    struct thread_events *own = events_of(thread);
    const bool is_serial = try_serialize(own);
    store_relaxed(&serial_was_missed, !is_serial);
    if (!is_serial)
        return;
    thread->work_after_call = false;
    deliver_buffers(own);
    end_serialize(thread);
}

void registration_release(struct registration *registration)
{
    struct thread *thread = thread_self();
    struct thread_events *own = events_of(thread);
    const bool is_serial = try_serialize(own);
    release(own, registration, is_serial ? serial_safety(thread) : SAFETY_THREAD);
    if (is_serial)
        end_serialize(thread);
}
