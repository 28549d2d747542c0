// What all MPI objects share: a class, a reference count and an index.
#pragma once

#include "base/pool.h"

#include <mpi.h>

// The first member of every object.
struct object {
    struct object_class *class; // NULL once freed, which is how stale handles are caught
    _Atomic int references;
    int index; // its slot in the class's pool; for a predefined object, minus its handle
};

// One for each kind of handle, named after the struct: comm_class for struct comm.
struct object_class {
    const char *name;                       // for messages: "communicator"
    void (*destroy)(struct object *object); // releases what the object holds; may be NULL
    size_t errhandler_offset;               // of its `struct errhandler *`, or 0 if it has none
    struct pool pool;
};

#define OBJECT_CLASS(type, name_, ...)                      \
    {                                                       \
        .name = name_, .pool = POOL_INIT(type), __VA_ARGS__ \
    }

// Predefined handles are numbers below this. The integer handles of other objects start here.
enum { PREDEFINED_HANDLES = 4096 };

extern struct object *predefined_objects[PREDEFINED_HANDLES];

// A zeroed object with one reference, or NULL when out of memory.
void *object_create(struct object_class *class);
void object_destroy(struct object *object);

// These bind and unbind a predefined handle and a static object, whose references are not counted.
void object_predefine(void *object, struct object_class *class, const void *handle);
void object_withdraw(void *object);

// Copies a name that the program gives to an object, cut to fit and without trailing blanks.
void object_name_copy(char name[MPI_MAX_OBJECT_NAME], const char *given);
// MPI_Comm_set_name and MPI_Comm_get_name, for the name of any object. They are thread-safe.
int object_name_set(char name[MPI_MAX_OBJECT_NAME], const char *given);
int object_name_get(const char *name, char *copy, int *length);

static inline bool object_is_predefined(const void *object)
{
    return ((const struct object *)object)->index < 0;
}

// The object behind a predefined handle, such as MPI_BYTE.
static inline void *predefined(const void *handle)
{
    return predefined_objects[(uintptr_t)handle];
}

// Returns the previous count.
static inline int object_add_references(struct object *object, int change)
{
    assert(object->class && load_relaxed(&object->references) + change >= 0);
    // The thread that drops the last reference must see all that the other holders wrote.
    if (threads_are_concurrent)
        return atomic_fetch_add_explicit(&object->references, change, memory_order_acq_rel);
    const int before = load_relaxed(&object->references);
    store_relaxed(&object->references, before + change);
    return before;
}

// Takes any object, or NULL, and returns it.
static inline void *object_retain(void *object)
{
    if (object && !object_is_predefined(object))
        object_add_references(object, 1);
    return object;
}

// Takes any object, or NULL. It may destroy the object, so hold no lock.
static inline void object_release(void *object)
{
    if (object && !object_is_predefined(object) && object_add_references(object, -1) == 1)
        object_destroy(object);
}
