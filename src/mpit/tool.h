// The lock, argument checks and handles that the MPI_T functions share.
#pragma once

#include "base/lock.h"
#include "common/settings/setting_table.h"
#include "object/info.h"

// Guards every list of handles, and the start and end of the interface. Reading takes no lock.
extern struct lock tool_lock;

static inline void tool_unlock(struct lock **lock)
{
    lock_release_always(*lock);
}

// Holds tool_lock to the end of the block.
#define WITH_TOOL_LOCK()                                                           \
    struct lock *held_ __attribute__((cleanup(tool_unlock), unused)) = &tool_lock; \
    lock_acquire_always(&tool_lock)

// Under the lock: reads the environment the first time. Returns NULL, or what is wrong with it.
const char *settings_load(void);
extern bool settings_are_frozen;
// False only for lock_kind=program while the program has not called MPIX_Lock_install.
bool setting_can_take_effect(const struct setting *setting, int64_t value);

extern _Atomic int tool_init_count; // calls of MPI_T_init_thread, less those of MPI_T_finalize

// Returns MPI_T_ERR_<code> from the enclosing function, unless the condition holds.
#define REQUIRE(condition, code)     \
    do {                             \
        if (unlikely(!(condition)))  \
            return MPI_T_ERR_##code; \
    } while (0)

// The acquire pairs with MPI_T_init_thread.
#define REQUIRE_STARTED() REQUIRE(load_acquire(&tool_init_count), NOT_INITIALIZED)
#define REQUIRE_INDEX(index, count) \
    REQUIRE_STARTED();              \
    REQUIRE((unsigned)(index) < (unsigned)(count), INVALID_INDEX)

// Stores an output argument, unless the caller passed NULL for it.
#define OUTPUT(place, value) ((place) ? (void)(*(place) = (value)) : (void)0)
void output_text(const char *text, char *buffer, int *length);
int output_number(int number, int *place);
// Finds a name, in any letter case, in a table whose entries are `stride` bytes apart.
int output_index(const char *name, const char *const *names, size_t stride, int count, int *place);
// Gives a new, empty info object, since MPI_T has no hints here.
int output_info(struct info **place);
// Gives the enumeration for a list of names, or MPI_T_ENUM_NULL if `list` is NULL.
int output_enumeration(const char *owner, const char *list, MPI_T_enum *place);

// Under the lock: adds to the number of handles that need the library to measure.
void tool_count_handles(int change);
// Turns measuring on for the rest of the process's life, for a report, a trace or --check.
void tool_attach_recorder(void);

// The first member of each session and handle. Their memory is reused but never freed, so that a
// stale handle is recognized, and a signal handler can walk their list.
struct handle {
    struct handle_list *list;
    const void *_Atomic owner; // NULL while it is free
    struct handle *next, *next_free;
};

struct handle_list {
    struct handle *_Atomic first;
    struct handle *first_free;
};

// Under the lock. A handle is valid once the caller gives it an owner. NULL if out of memory.
void *handle_allocate(struct handle_list *list, size_t bytes);
void handle_free(struct handle *handle);
// Returns the handle, or NULL unless it is a valid member of the list.
void *handle_check(const void *given, const struct handle_list *list);

// The acquire pairs with the release in handle_allocate.
#define for_each_handle(each, list) \
    for (struct handle *each = load_acquire(&(list)->first); (each); (each) = (each)->next)

// The steps of tool_forget, which holds the lock, and of the last MPI_T_finalize.
void cvars_forget(const void *object);
void pvars_forget(const void *object);
void registrations_forget(const void *object);
void cvars_end(void);
void pvars_end(void);
void registrations_end(void);

enum member_kind { MEMBER_CVARS, MEMBER_PVARS, MEMBER_EVENTS, MEMBER_CATEGORIES };

int category_verbosity(enum category category);

extern const struct event_description {
    const char *name, *description, *elements;
    int element_count, bind;
    enum category category;
} event_types[];
