! The calls of profiled.c. Its handles, array section and callback all need work behind the scenes.
#include "binding.inc"
program profiled
    USE_MPI
    implicit none
    INCLUDE_MPI
    integer :: values(4) = 1, got(2), rank, keyval, bytes, ierror
    HANDLE(MPI_Comm) :: comm
    HANDLE(MPI_Request) :: requests(2)
    HANDLE(MPI_Datatype) :: types(1)
    call MPI_Init(ierror)
    call MPI_Comm_dup(MPI_COMM_SELF, comm, ierror)
    call MPI_Comm_rank(comm, rank, ierror)
    call PMPI_Comm_rank(comm, rank, ierror)
    call MPI_Irecv(got, 2, MPI_INTEGER, 0, 0, comm, requests(1), ierror)
    call MPI_Send(values(::2), 2, MPI_INTEGER, 0, 0, comm, ierror)
    types = MPI_INTEGER
    call MPI_Ialltoallw(MPI_IN_PLACE, [1], [0], types, values, [1], [0], types, comm, requests(2), ierror)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierror)
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, keyval, 0_MPI_ADDRESS_KIND, ierror)
    call MPI_Comm_set_attr(comm, keyval, 1_MPI_ADDRESS_KIND, ierror)
    call MPI_Comm_set_name(comm, "name", ierror)
    call MPI_Sizeof(values, bytes, ierror)
    call MPI_Sizeof(MPI_Wtime(), bytes, ierror)
    call MPI_F_sync_reg(got)
    call MPI_Comm_free(comm, ierror)
    call MPI_Finalize(ierror)
end program
