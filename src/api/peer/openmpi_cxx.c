// Open MPI 4's mpi.h makes every C++ file refer to these five symbols of its C++ bindings, even if
// the program does not use them. The rest of those bindings is not provided.
#include "base/fatal.h"
#include "entry.h"

struct cxx_object {
    const void *virtual_functions;
    peer_handle handle;
};

int PMPI_Type_free(peer_handle *datatype);
int PMPI_Win_free(peer_handle *win);

EXPORT void construct_comm(struct cxx_object *comm) __asm__("_ZN3MPI4CommC2Ev");
EXPORT void free_datatype(struct cxx_object *datatype) __asm__("_ZN3MPI8Datatype4FreeEv");
EXPORT void free_win(struct cxx_object *win) __asm__("_ZN3MPI3Win4FreeEv");

void construct_comm(struct cxx_object *comm)
{
    comm->handle = peer_of_standard[(uintptr_t)MPI_COMM_NULL];
}

void free_datatype(struct cxx_object *datatype)
{
    PMPI_Type_free(&datatype->handle);
}

void free_win(struct cxx_object *win)
{
    PMPI_Win_free(&win->handle);
}

// MPI::Op::Init calls this function, and uses the alias below as the operation's function.
EXPORT void ompi_op_set_cxx_callback(void)
{
    fatal(MPI_ERR_UNSUPPORTED_OPERATION,
          "the program calls MPI::Op::Init, and Lucid lacks the C++ bindings that MPI 3.0 removed; "
          "use MPI_Op_create, or run it with Open MPI's own mpiexec");
}

EXPORT extern __typeof__(ompi_op_set_cxx_callback) ompi_mpi_cxx_op_intercept
    __attribute__((alias("ompi_op_set_cxx_callback")));
