// Defines abi/translate.h for MPICH's and Open MPI's ABIs, for callbacks and MPI_T.
#include "api/abi/translate.h"

#include "core/comm.h"
#include "datatype/build.h"
#include "entry.h"
#include "mpit/registration.h"

extern struct object_class file_class, session_class, win_class;

static void *null_of(const struct object *object, void *null)
{
    const struct object_class *class = object ? object->class : NULL;
    return class == &comm_class       ? (void *)MPI_COMM_NULL
           : class == &datatype_class ? (void *)MPI_DATATYPE_NULL
           : class == &win_class      ? (void *)MPI_WIN_NULL
           : class == &session_class  ? (void *)MPI_SESSION_NULL
           : class == &file_class     ? (void *)MPI_FILE_NULL
                                      : null;
}

uintptr_t abi_handle(struct object *object, void *null)
{
    const struct object_class *class = object ? object->class : NULL;
    null = null_of(object, null);
    void *standard = object_to_handle(object, null);
    if (null == MPI_FILE_NULL)
        return (uintptr_t)peer_file_out(standard, null, class);
    return (uintptr_t)peer_handle_out(standard, null, class);
}

int abi_integer(struct object *object, void *null)
{
    return peer_integer_of(object_to_handle(object, null), null_of(object, null));
}

void *abi_object(int integer, void *null, struct object_class *class)
{
    return handle_to_object(peer_from_integer(integer, null, class), class);
}

MPI_Comm abi_comm_at(const void *address)
{
    peer_handle handle;
    memcpy(&handle, address, sizeof handle);
    return peer_handle_in(handle, MPI_COMM_NULL, &comm_class);
}

int abi_error_out(int code)
{
    return peer_error_out(code);
}

int abi_error_in(int code)
{
    return peer_error_in(code);
}

int abi_query(int (*function)(void *extra_state, void *status), void *extra_state,
              MPI_Status *status)
{
    struct peer_status given = {0};
    peer_status_store(&given, status);
    const int outcome = function(extra_state, &given);
    peer_status_in(&given, status);
    return outcome;
}

before_main static void choose_default_block_size(void)
{
    darray_set_default_block_size(PEER_DISTRIBUTE_DFLT_DARG);
}

before_main static void translate_safeties(void)
{
    for (int safety = 0; safety < SAFETIES; safety++)
        safeties_to_show[safety] = (MPI_T_cb_safety)safety_out(safety_values[safety]);
}
