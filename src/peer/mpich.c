// What only MPICH's face has: its tables of handles, and the data that its header names.
#include "base/fatal.h"
#include "peer/entry.h"

const peer_handle peer_of_standard[STANDARD_HANDLES] = {
#define HANDLE(null, standard, value) [standard] = (value),
#include "peers/mpich/handles.def"
#undef HANDLE
};

uint16_t standard_of_key[PREDEFINED_KEYS];

before_main static void index_handles(void)
{
    for (int standard = 0; standard < STANDARD_HANDLES; standard++)
        if (peer_of_standard[standard])
            standard_of_key[PREDEFINED_KEY(peer_of_standard[standard])] = (uint16_t)standard;
}

void peer_too_many(const struct object_class *class)
{
    fatal(MPI_ERR_NO_MEM,
          "MPICH's handles cannot tell more than %d of one kind apart; free each %s "
          "that is no longer needed",
          1 << INDEX_BITS, class ? class->name : "object");
}

// Fortran has the same numbers as C, and for files 0 and up.
int peer_integer_of(void *standard, void *null)
{
    if (null != MPI_FILE_NULL)
        return (int)peer_handle_out(standard, null, NULL);
    return standard == null ? 0 : handle_to_int(standard);
}

void *peer_from_integer(int integer, void *null, struct object_class *class)
{
    if (null != MPI_FILE_NULL)
        return peer_handle_in((peer_handle)integer, null, class);
    return integer ? int_to_handle(integer, class) : null;
}

EXPORT int MPIR_Dup_fn(peer_handle owner, int keyval, void *extra_state, void *value, void *copy,
                       int *keep)
{
    return peer_keep_attribute(value, copy, keep);
}

// These are variables in its header, and so can have the standard's values.
EXPORT void *const unweighted __asm__("MPI_UNWEIGHTED") = MPI_UNWEIGHTED;
EXPORT void *const weights_empty __asm__("MPI_WEIGHTS_EMPTY") = MPI_WEIGHTS_EMPTY;
EXPORT void *const all_handles __asm__("MPI_T_PVAR_ALL_HANDLES") = MPI_T_PVAR_ALL_HANDLES;
