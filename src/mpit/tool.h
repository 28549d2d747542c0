// What the files behind the MPI_T functions share.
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

// Holds it to the end of the block.
#define WITH_TOOL_LOCK()                                                           \
    struct lock *held_ __attribute__((cleanup(tool_unlock), unused)) = &tool_lock; \
    lock_acquire_always(&tool_lock)

// Under the lock: reads the environment the first time. Returns NULL, or what is wrong with it.
const char *settings_load(void);
extern bool settings_are_frozen;
// False only for the lock kind `program` while the program has installed none.
bool setting_can_take_effect(const struct setting *setting, int64_t value);

extern _Atomic int tool_users;

// Leaves an MPI_T function with that code unless the condition holds.
#define REQUIRE(condition, code)     \
    do {                             \
        if (unlikely(!(condition)))  \
            return MPI_T_ERR_##code; \
    } while (0)

// The acquire pairs with MPI_T_init_thread.
#define REQUIRE_STARTED() REQUIRE(load_acquire(&tool_users), NOT_INITIALIZED)
#define REQUIRE_INDEX(index, count) \
    REQUIRE_STARTED();              \
    REQUIRE((unsigned)(index) < (unsigned)(count), INVALID_INDEX)

// Fills an output that the caller may have left out.
#define OUTPUT(place, value) ((place) ? (void)(*(place) = (value)) : (void)0)
void output_text(const char *text, char *buffer, int *length);
int output_number(int number, int *place);
// Finds a name, in any letter case, in a table whose entries are `stride` bytes apart.
int output_index(const char *name, const char *const *names, size_t stride, int count, int *place);
// A new, empty info object: the interface knows no hints.
int output_info(struct info **place);
// The enumeration of a list of names, or the null one if there is no list.
int output_enumeration(const char *owner, const char *list, MPI_T_enum *place);

// Under the lock: one handle more or less needs the library to measure.
void tool_attach(int change);
// For a report, a trace or --check, which last as long as the process.
void tool_attach_recorder(void);

// The first member of sessions and variables' handles. They are used again and never freed, so that
// a stale one is recognized, and a signal handler can walk their list.
struct handle {
    struct handle_list *list;
    const void *_Atomic owner; // NULL while it is free
    struct handle *next, *next_free;
};

struct handle_list {
    struct handle *_Atomic first;
    struct handle *first_free;
};

// Under the lock. A handle comes alive when the caller gives it an owner. NULL if out of memory.
void *handle_allocate(struct handle_list *list, size_t bytes);
void handle_free(struct handle *handle);
// NULL unless it is a live member of the list.
void *handle_check(const void *given, const struct handle_list *list);

// The acquire pairs with handle_take.
#define for_each_handle(each, list) \
    for (struct handle *each = load_acquire(&(list)->first); (each); (each) = (each)->next)

// Each kind's part in tool_forget, under the lock, and in the last MPI_T_finalize.
void cvars_forget(const void *object);
void pvars_forget(const void *object);
void registrations_forget(const void *object);
void cvars_end(void);
void pvars_end(void);
void registrations_end(void);

enum member_kind { MEMBER_CVARS, MEMBER_PVARS, MEMBER_EVENTS, MEMBER_CATEGORIES };

int category_verbosity(enum category category);
enum category event_category(int index);
