// Creates, predefines and destroys objects.
#include "object/object.h"

#include <string.h>

_Static_assert(offsetof(struct object, index) == offsetof(struct pool_slot, index),
               "the pool numbers objects in place");

struct object *predefined_objects[PREDEFINED_HANDLES];
static struct lock name_lock = LOCK_INIT(object);

void *object_create(struct object_class *class)
{
    struct object *object = pool_take(&class->pool);
    if (!object)
        return NULL;
    memset(object + 1, 0, class->pool.slot_size - sizeof *object);
    object->class = class;
    store_relaxed(&object->references, 1);
    return object;
}

void object_destroy(struct object *object)
{
    struct object_class *class = object->class;
    assert(class && !object_is_predefined(object));
    if (class->destroy)
        class->destroy(object);
    object->class = NULL;
    pool_give(&class->pool, object);
}

void object_predefine(void *memory, struct object_class *class, const void *handle)
{
    struct object *object = memory;
    assert((uintptr_t)handle < PREDEFINED_HANDLES);
    object->class = class;
    object->index = -(int)(uintptr_t)handle;
    predefined_objects[(uintptr_t)handle] = object;
}

void object_withdraw(void *memory)
{
    const struct object *object = memory;
    predefined_objects[-object->index] = NULL;
}

void object_name_copy(char name[MPI_MAX_OBJECT_NAME], const char *given)
{
    size_t length = strnlen(given, MPI_MAX_OBJECT_NAME - 1);
    while (length && given[length - 1] == ' ')
        length--;
    *(char *)mempcpy(name, given, length) = '\0';
}

int object_name_set(char name[MPI_MAX_OBJECT_NAME], const char *given)
{
    lock_acquire(&name_lock);
    object_name_copy(name, given);
    lock_release(&name_lock);
    return MPI_SUCCESS;
}

int object_name_get(const char *name, char *copy, int *length)
{
    lock_acquire(&name_lock);
    *length = (int)(stpcpy(copy, name) - copy);
    lock_release(&name_lock);
    return MPI_SUCCESS;
}
