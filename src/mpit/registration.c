// Makes, changes and frees the registrations for events.
#include "registration.h"

#include "mpit/tool_api.h"
#include "tool.h"

#include <stdlib.h>

// Stands in for the subject of a registration whose communicator has been freed.
static const char freed_subject;
static void (*on_registration)(enum event_type type);

void events_call_on_registration(void (*function)(enum event_type type))
{
    on_registration = function;
}

static struct registration *find(MPI_T_event_registration given)
{
    for (int type = 0; type < EVENT_TYPES; type++)
        for_each_registration (registration, type)
            if (registration == (struct registration *)given)
                return atomic_load(&registration->state) & REGISTRATION_OPEN ? registration : NULL;
    return NULL;
}

static int safety_of(MPI_T_cb_safety value)
{
    int safety = 0;
    while (safety < SAFETIES && safety_values[safety] != value)
        safety++;
    return safety;
}

#define REQUIRE_REGISTRATION(safety_value)                        \
    REQUIRE_STARTED();                                            \
    struct registration *registration = find(event_registration); \
    REQUIRE(registration, INVALID_HANDLE);                        \
    REQUIRE(safety_of(safety_value) < SAFETIES, INVALID)

static void fill_slot(struct registration *registration, int safety,
                      struct event_callback *callback)
{
    registration->slots[safety] = callback;
    struct event_callback *lowest = NULL;
    for (int level = SAFETIES - 1; level >= 0; level--) {
        lowest = registration->slots[level] ? registration->slots[level] : lowest;
        store_release(&registration->chosen[level], lowest); // pairs with callback_for
    }
}

static void clear(struct registration *registration)
{
    for (int safety = 0; safety < SAFETIES; safety++)
        fill_slot(registration, safety, NULL);
    for (struct event_callback *callback; (callback = registration->callbacks); free(callback))
        registration->callbacks = callback->next;
    store_relaxed(&registration->dropped_handler, NULL);
}

static struct registration *take_registration(enum event_type type)
{
    for_each_registration (registration, type) {
        if (!load_acquire(&registration->in_use)) { // pairs with destroy_registration
            clear(registration);
            return registration;
        }
    }
    struct registration *registration = aligned_alloc(CACHE_LINE, sizeof *registration);
    if (registration) {
        *registration =
            (struct registration){.type = type, .next = load_relaxed(&registrations[type])};
        store_release(&registrations[type], registration);
    }
    return registration;
}

static void count_listener(enum event_type type, int change)
{
    tool_count_handles(change);
    atomic_fetch_add(&event_listeners[type], change);
    uint64_t filter = 0;
    for (int each = 0; each < EVENT_TYPES; each++)
        filter |= (uint64_t)(load_relaxed(&event_listeners[each]) > 0) << each % 64;
    atomic_store(&event_filter, filter);
}

int lu_t_event_handle_alloc(int event_index, void *obj_handle, struct info *info,
                            MPI_T_event_registration *event_registration)
{
    WITH_TOOL_LOCK();
    REQUIRE_INDEX(event_index, EVENT_TYPES);
    const bool is_bound = event_types[event_index].bind != MPI_T_BIND_NO_OBJECT;
    void *comm = is_bound ? bound_comm(obj_handle) : NULL;
    REQUIRE(event_registration && (comm || !is_bound), INVALID);
    struct registration *registration = take_registration(event_index);
    REQUIRE(registration, MEMORY);

    store_relaxed(&registration->in_use, true);
    store_relaxed(&registration->subject, comm);
    atomic_store(&registration->state, REGISTRATION_OPEN | REGISTRATION_REFERENCE);
    count_listener(event_index, 1);
    on_registration(event_index);
    *event_registration = (MPI_T_event_registration)registration;
    return MPI_SUCCESS;
}

// Another thread may still be running a replaced callback, so callbacks are kept and reused.
static struct event_callback *callback_with(struct registration *registration,
                                            MPI_T_event_cb_function *function, void *user_data)
{
    struct event_callback *callback = registration->callbacks;
    while (callback && (callback->function != function || callback->user_data != user_data))
        callback = callback->next;
    if (callback)
        return callback;
    callback = malloc(sizeof *callback);
    if (callback) {
        *callback = (struct event_callback){function, user_data, registration->callbacks};
        registration->callbacks = callback;
    }
    return callback;
}

int lu_t_event_register_callback(MPI_T_event_registration event_registration,
                                 MPI_T_cb_safety cb_safety, struct info *info, void *user_data,
                                 MPI_T_event_cb_function *event_cb_function)
{
    WITH_TOOL_LOCK();
    REQUIRE_REGISTRATION(cb_safety);
    struct event_callback *callback =
        event_cb_function ? callback_with(registration, event_cb_function, user_data) : NULL;
    REQUIRE(callback || !event_cb_function, MEMORY);
    fill_slot(registration, safety_of(cb_safety), callback);
    thread_self()->work_after_call = true; // report earlier drops, now that there is a callback
    return MPI_SUCCESS;
}

int lu_t_event_set_dropped_handler(MPI_T_event_registration event_registration,
                                   MPI_T_event_dropped_cb_function *dropped_cb_function)
{
    REQUIRE_REGISTRATION(MPI_T_CB_REQUIRE_NONE);
    atomic_store(&registration->dropped_handler, dropped_cb_function);
    if (!dropped_cb_function)
        registration_take_drops(registration);
    return MPI_SUCCESS;
}

static int close_registration(MPI_T_event_registration event_registration, void *user_data,
                              MPI_T_event_free_cb_function *free_callback)
{
    WITH_TOOL_LOCK();
    struct registration *registration = find(event_registration);
    REQUIRE(registration, INVALID_HANDLE);
    registration->free_callback = free_callback;
    registration->free_data = user_data;
    atomic_fetch_sub(&registration->state, REGISTRATION_OPEN);
    count_listener(registration->type, -1);
    return MPI_SUCCESS;
}

int lu_t_event_handle_free(MPI_T_event_registration event_registration, void *user_data,
                           MPI_T_event_free_cb_function *free_cb_function)
{
    REQUIRE_STARTED();
    events_deliver_waiting();
    const int error = close_registration(event_registration, user_data, free_cb_function);
    if (!error)
        registration_release((struct registration *)event_registration);
    return error;
}

void registrations_end(void)
{
    for (int type = 0; type < EVENT_TYPES; type++)
        for_each_registration (registration, type)
            if (!load_acquire(&tool_init_count) &&
                !close_registration((MPI_T_event_registration)registration, NULL, NULL))
                registration_release(registration);
}

void registrations_forget(const void *object)
{
    for (int type = 0; type < EVENT_TYPES; type++)
        for_each_registration (registration, type)
            if (load_relaxed(&registration->subject) == object)
                store_relaxed(&registration->subject, &freed_subject);
}

// Lucid has no hints for registrations or callbacks, so these accept any and return none.

int lu_t_event_callback_set_info(MPI_T_event_registration event_registration,
                                 MPI_T_cb_safety cb_safety, struct info *info)
{
    REQUIRE_REGISTRATION(cb_safety);
    return MPI_SUCCESS;
}

int lu_t_event_callback_get_info(MPI_T_event_registration event_registration,
                                 MPI_T_cb_safety cb_safety, struct info **info_used)
{
    REQUIRE_REGISTRATION(cb_safety);
    REQUIRE(info_used, INVALID);
    return output_info(info_used);
}

int lu_t_event_handle_set_info(MPI_T_event_registration event_registration, struct info *info)
{
    return lu_t_event_callback_set_info(event_registration, MPI_T_CB_REQUIRE_NONE, info);
}

int lu_t_event_handle_get_info(MPI_T_event_registration event_registration, struct info **info_used)
{
    return lu_t_event_callback_get_info(event_registration, MPI_T_CB_REQUIRE_NONE, info_used);
}
