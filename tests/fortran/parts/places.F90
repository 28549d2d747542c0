! Calls that take each way into the library. Given an argument, it ends in a deadlock.
#include "binding.inc"
subroutine on_delete(comm, keyval, value, state, ierror)
    USE_MPI
    implicit none
    INCLUDE_MPI
    HANDLE(MPI_Comm) :: comm
    integer :: keyval, ierror
    integer(MPI_ADDRESS_KIND) :: value, state
    if (command_argument_count() > 0) then
        call MPI_Probe(0, 9, comm, MPI_STATUS_IGNORE, ierror) ! in a callback
    end if
    ierror = MPI_SUCCESS
end subroutine

program places
    USE_MPI
    implicit none
    INCLUDE_MPI
    integer :: values(4) = 0, got(2), rank, keyval, ierror
    HANDLE(MPI_Request) :: request
    external :: on_delete
    call MPI_Init(ierror)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
    call MPI_Irecv(got, 2, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, request, ierror) ! MPI_Irecv
    call MPI_Send(values(::2), 2, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, ierror) ! MPI_Send
    call MPI_Wait(request, MPI_STATUS_IGNORE, ierror) ! MPI_Wait
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, on_delete, keyval, 0_MPI_ADDRESS_KIND, ierror)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, keyval, 0_MPI_ADDRESS_KIND, ierror)
    if (command_argument_count() > 0 .and. rank == 0) then
        call MPI_Recv(values(::2), 2, MPI_INTEGER, 1, 8, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror) ! stuck
    end if
    call MPI_Comm_delete_attr(MPI_COMM_WORLD, keyval, ierror)
    call MPI_Finalize(ierror)
end program
