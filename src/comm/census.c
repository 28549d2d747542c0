// How many objects there are, for those who read performance variables.
#include "core/comm.h"

extern struct object_class datatype_class, op_class, info_class, errhandler_class, session_class;

#define CENSUS(name, class)                          \
    uint64_t probe_##name(void *object, int element) \
    {                                                \
        return load_relaxed(&(class).pool.taken);    \
    }

CENSUS(groups, group_class)
CENSUS(datatypes, datatype_class)
CENSUS(operations, op_class)
CENSUS(info_objects, info_class)
CENSUS(error_handlers, errhandler_class)
CENSUS(sessions, session_class)

uint64_t probe_object_memory(void *object, int element)
{
    return load_relaxed(&pool_bytes);
}
