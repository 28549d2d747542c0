! The features that only mpi_f08 has, and its use together with the module mpi.
#include "binding.inc"
program modern
    use mpi_f08
    implicit none
    integer, parameter :: large = MPI_COUNT_KIND
    type(MPI_Datatype) :: datatype
    type(MPI_Status) :: status, back
    type(MPI_Op) :: op
    class(*), allocatable :: anything
    integer(large) :: bytes, lb
    procedure(MPI_User_function_c) :: store_length
    integer :: small, values(3), as_integers(MPI_STATUS_SIZE)

    call MPI_Init()
    call MPI_Type_contiguous(count=2_large**33, oldtype=MPI_BYTE, newtype=datatype)
    call MPI_Type_size(datatype, bytes)
    call MPI_Type_size(datatype, small)
    CHECK(bytes == 2_large**33 .and. small == MPI_UNDEFINED)
    call MPI_Type_get_extent(datatype, lb, bytes)
    CHECK(bytes == 2_large**33)
    CHECK(datatype .ne. MPI_BYTE .and. .not. (datatype .eq. MPI_BYTE))
    anything = datatype
    CHECK(storage_size(anything) == storage_size(datatype))
    call MPI_Type_free(datatype)

    values = [1, 2, 3]
    call MPI_Sendrecv_replace(values(::2), 2_large, MPI_INTEGER, dest=0, sendtag=4, source=0, &
                              recvtag=MPI_ANY_TAG, comm=MPI_COMM_SELF, status=status)
    call MPI_Status_f082f(status, as_integers)
    call with_old_module(MPI_COMM_SELF, as_integers)
    call MPI_Status_f2f08(as_integers, back)
    call MPI_Get_count(back, MPI_INTEGER, bytes)
    CHECK(back%MPI_TAG == 5 .and. bytes == 2)

    call MPI_Op_create_c(store_length, .true., op)
    call MPI_Reduce_local([0, 0, 0], values, 3_large, MPI_INTEGER, op)
    CHECK(all(values == 3))
    call MPI_Op_free(op)
    CHECK(MPI_Wtime() <= PMPI_Wtime() + 1 .and. MPI_Wtick() > 0 .and. MPI_Wtick() < 1)
    call MPI_Finalize()
end program

subroutine store_length(in, inout, length, datatype)
    use, intrinsic :: iso_c_binding
    use mpi_f08, only: MPI_COUNT_KIND, MPI_Datatype
    type(c_ptr), value :: in, inout
    integer(MPI_COUNT_KIND) :: length
    type(MPI_Datatype) :: datatype
    integer, pointer :: result(:)
    call c_f_pointer(inout, result, [length])
    result = int(length)
end subroutine

! An element stands for an array here, as in old programs.
subroutine with_old_module(comm, statuses)
    use mpi
    implicit none
    type(MPI_Comm) :: comm
    integer :: statuses(MPI_STATUS_SIZE, 1), ierror, values(2)
    CHECK(statuses(MPI_TAG, 1) == 4 .and. comm == MPI_Comm(MPI_COMM_SELF))
    call MPI_Sendrecv_replace(values, 2, MPI_INTEGER, 0, 5, 0, 5, comm%MPI_VAL, statuses(1, 1), ierror=ierror)
end subroutine
