// Watching variables and events through MPI_T. Names are given without their "lucid_".
// tests/mpit/test_coverage.py wants each name as the first argument of one of these in some test.
#pragma once

#include "check.h"

#include <stdatomic.h>

enum { WATCH_NAME_ROOM = 96, WATCH_VALUES = 64, WATCH_ELEMENTS = 6, WATCH_EVENTS = 256 };

#define CHECK_OK(call) CHECK_EQUAL(call, MPI_SUCCESS)
#define CHECK_CODE(call, code) CHECK_EQUAL(call, MPI_T_ERR_##code)

// Starts the interface if nobody has, and returns the full name.
static inline const char *watch_name(const char *name, char room[WATCH_NAME_ROOM])
{
    int number;
    if (MPI_T_cvar_get_num(&number) == MPI_T_ERR_NOT_INITIALIZED)
        CHECK_OK(MPI_T_init_thread(MPI_THREAD_MULTIPLE, &number));
    snprintf(room, WATCH_NAME_ROOM, "lucid_%s", name);
    return room;
}

static inline void check_found(int error, const char *name)
{
    if (error)
        fprintf(stderr, "MPI_T does not know lucid_%s\n", name);
    CHECK(!error);
}

struct variable {
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
    MPI_Datatype type;
    MPI_T_enum items;
    int count;
};

// A started handle, in a session of its own. The communicator matters only to a bound variable.
#define watch_variable(name, class, comm) \
    watch_variable_of_class(name, MPI_T_PVAR_CLASS_##class, comm)

static inline struct variable watch_variable_of_class(const char *name, int class, MPI_Comm comm)
{
    char room[WATCH_NAME_ROOM];
    struct variable variable;
    int index, continuous;
    check_found(MPI_T_pvar_get_index(watch_name(name, room), class, &index), name);
    CHECK_OK(MPI_T_pvar_get_info(index, NULL, NULL, NULL, NULL, &variable.type, &variable.items,
                                 NULL, NULL, NULL, NULL, &continuous, NULL));
    CHECK_OK(MPI_T_pvar_session_create(&variable.session));
    CHECK_OK(
        MPI_T_pvar_handle_alloc(variable.session, index, &comm, &variable.handle, &variable.count));
    if (!continuous)
        CHECK_OK(MPI_T_pvar_start(variable.session, variable.handle));
    return variable;
}

// Of any type; a timer is in seconds.
static inline double element_of(struct variable variable, int element)
{
    union {
        int items[WATCH_VALUES];
        unsigned long long wholes[WATCH_VALUES];
        double reals[WATCH_VALUES];
    } values;
    CHECK(element < variable.count && variable.count <= WATCH_VALUES);
    CHECK_OK(MPI_T_pvar_read(variable.session, variable.handle, &values));
    return variable.type == MPI_INT      ? values.items[element]
           : variable.type == MPI_DOUBLE ? values.reals[element]
                                         : (double)values.wholes[element];
}

static inline double value_of(struct variable variable)
{
    return element_of(variable, 0);
}

// The value of an enumeration's item, or -1.
static inline int item_named(MPI_T_enum items, const char *wanted)
{
    char name[WATCH_NAME_ROOM];
    for (int i = 0, value; !MPI_T_enum_get_item(items, i, &value, name, &(int){sizeof name}); i++)
        if (strcmp(name, wanted) == 0)
            return value;
    return -1;
}

static inline bool state_is(struct variable variable, const char *item)
{
    return (int)value_of(variable) == item_named(variable.items, item);
}

// Writes a control variable, and returns MPI_T's answer.
static inline int write_setting(const char *name, MPI_Comm comm, long long value)
{
    char room[WATCH_NAME_ROOM];
    int index, count;
    MPI_Datatype type;
    MPI_T_cvar_handle handle;
    check_found(MPI_T_cvar_get_index(watch_name(name, room), &index), name);
    CHECK_OK(MPI_T_cvar_get_info(index, NULL, NULL, NULL, &type, NULL, NULL, NULL, NULL, NULL));
    CHECK_OK(MPI_T_cvar_handle_alloc(index, &comm, &handle, &count));
    const int narrow = (int)value;
    const int answer = MPI_T_cvar_write(handle, type == MPI_INT ? (const void *)&narrow : &value);
    CHECK_OK(MPI_T_cvar_handle_free(&handle));
    return answer;
}

// Counts all events of one type, and keeps the first ones.
struct event_log {
    MPI_T_event_registration registration;
    _Atomic int count;
    int64_t elements[WATCH_EVENTS][WATCH_ELEMENTS];
    MPI_Count timestamps[WATCH_EVENTS];
    struct event_log *next;
};

static inline void log_event(MPI_T_event_instance event, MPI_T_event_registration registration,
                             MPI_T_cb_safety safety, void *user_data)
{
    struct event_log *log = user_data;
    const int place = atomic_fetch_add(&log->count, 1);
    if (place < WATCH_EVENTS) {
        CHECK_OK(MPI_T_event_copy(event, log->elements[place]));
        CHECK_OK(MPI_T_event_get_timestamp(event, &log->timestamps[place]));
    }
}

static inline MPI_T_event_registration register_for(const char *name, MPI_Comm comm)
{
    char room[WATCH_NAME_ROOM];
    int index;
    MPI_T_event_registration registration;
    check_found(MPI_T_event_get_index(watch_name(name, room), &index), name);
    CHECK_OK(MPI_T_event_handle_alloc(index, &comm, MPI_INFO_NULL, &registration));
    return registration;
}

// The log lasts as long as the program.
static inline struct event_log *watch_event(const char *name, MPI_Comm comm)
{
    static struct event_log *volatile logs;
    struct event_log *log = allocate(sizeof *log);
    log->next = logs;
    logs = log;
    log->registration = register_for(name, comm);
    CHECK_OK(MPI_T_event_register_callback(log->registration, MPI_T_CB_REQUIRE_THREAD_SAFE,
                                           MPI_INFO_NULL, log, log_event));
    return log;
}

#define ANY_VALUE INT64_MIN

// The event at that place in the log starts with these elements.
#define CHECK_EVENT(log, place, ...)                                      \
    check_event(__FILE__, __LINE__, log, place, (int64_t[]){__VA_ARGS__}, \
                sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

static inline void check_event(const char *file, int line, const struct event_log *log, int place,
                               const int64_t *expected, size_t count)
{
    check_equal(file, line, "whether the event came", place < log->count, true);
    for (size_t i = 0; i < count; i++)
        if (expected[i] != ANY_VALUE)
            check_equal(file, line, "an element of the event", log->elements[place][i],
                        expected[i]);
}
