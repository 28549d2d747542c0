// The standard ABI is the library's own, so there is nothing to translate.
#include "abi/face.h"
#include "abi/handle.h"

#include <string.h>

uintptr_t face_handle(struct object *object, void *null)
{
    return (uintptr_t)object_to_handle(object, null);
}

MPI_Comm face_comm_at(const void *address)
{
    MPI_Comm handle;
    memcpy(&handle, address, sizeof(MPI_Comm));
    return handle;
}

int face_error_out(int code)
{
    return code;
}

int face_error_in(int code)
{
    return code;
}

int face_query(int (*function)(void *extra_state, void *status), void *extra_state,
               MPI_Status *status)
{
    return function(extra_state, status);
}
