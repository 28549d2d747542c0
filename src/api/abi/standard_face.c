// The standard ABI is the library's own, so there is nothing to translate.
#include "binding.h"
#include "face.h"
#include "handle.h"

#include <string.h>

// Fortran's MPI_STATUS_IGNORE and its kin, which C knows as MPI_F_STATUS_IGNORE and so on. They are
// common symbols so that those of Fortran code merge with them.
#define SHARED_WITH_FORTRAN EXPORT __attribute__((common, aligned(32)))
SHARED_WITH_FORTRAN MPI_Status lucid_status_ignore_, lucid_statuses_ignore_;
SHARED_WITH_FORTRAN MPI_Status lucid_f08_status_ignore_, lucid_f08_statuses_ignore_;

// Tells the launcher that the MPI in a statically linked program is this one.
EXPORT const char lucid_is_here = true;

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

int face_integer(struct object *object, void *null)
{
    return handle_to_int(object_to_handle(object, null));
}

void *face_object(int integer, void *null, struct object_class *class)
{
    return handle_to_object(int_to_handle(integer, class), class);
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
