// The performance variables that count the live objects of each class.
#include "core/comm.h"

extern struct object_class datatype_class, op_class, info_class, errhandler_class, session_class;

#define DEFINE_COUNT(name, class)                    \
    uint64_t probe_##name(void *object, int element) \
    {                                                \
        return load_relaxed(&(class).pool.taken);    \
    }

DEFINE_COUNT(groups, group_class)
DEFINE_COUNT(datatypes, datatype_class)
DEFINE_COUNT(operations, op_class)
DEFINE_COUNT(info_objects, info_class)
DEFINE_COUNT(error_handlers, errhandler_class)
DEFINE_COUNT(sessions, session_class)

uint64_t probe_object_memory(void *object, int element)
{
    return load_relaxed(&pool_bytes);
}
