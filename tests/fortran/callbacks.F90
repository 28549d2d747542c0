! Procedures that MPI calls, and what crosses to C and back (parts/callbacks.c).
! BINDINGS: mpif mpi mpi_f08
! RUN: ranks=2
#include "binding.inc"
module procedures
    use, intrinsic :: iso_c_binding
    USE_MPI
    implicit none
    INCLUDE_MPI
    integer, parameter :: wide = MPI_ADDRESS_KIND
    integer(wide), parameter :: big = 2_wide**40
    integer(wide) :: deleted = 0
    integer :: raised = 0, raised_on = 0

    interface
        subroutine c_expects(comm, keyval, value, bytes) bind(C)
            import
            integer(c_int), value :: comm, keyval, bytes
            integer(c_intptr_t), value :: value
        end subroutine
        integer(c_int) function c_sets(comm, keyval, value) bind(C)
            import
            integer(c_int), value :: comm, keyval
            integer(c_intptr_t), value :: value
        end function
        integer(c_int) function c_keyval() bind(C)
            import
        end function
        subroutine c_reduces(op) bind(C)
            import
            integer(c_int), value :: op
        end subroutine
    end interface

contains

    subroutine copy(comm, keyval, state, in, out, flag, ierror)
        HANDLE(MPI_Comm) :: comm
        integer :: keyval, ierror
        integer(wide) :: state, in, out
        logical :: flag
        out = in + state
        flag = comm == MPI_COMM_WORLD
        ierror = MPI_SUCCESS
    end subroutine

    subroutine delete(comm, keyval, value, state, ierror)
        HANDLE(MPI_Comm) :: comm
        integer :: keyval, ierror
        integer(wide) :: value, state
        deleted = value
        ierror = MPI_SUCCESS
    end subroutine

    subroutine narrow_copy(comm, keyval, state, in, out, flag, ierror)
        integer :: comm, keyval, state, in, out, ierror
        logical :: flag
        out = in + state
        flag = .true.
        ierror = MPI_SUCCESS
    end subroutine

    subroutine handler(comm, code)
        HANDLE(MPI_Comm) :: comm
        integer :: code
        raised = code
        raised_on = INTEGER_OF(comm)
    end subroutine

    subroutine append_digit(in, inout, length, datatype)
        type(c_ptr), value :: in, inout
        integer :: length
        HANDLE(MPI_Datatype) :: datatype
        integer, pointer :: a(:), b(:)
        CHECK(datatype == MPI_INTEGER)
        call c_f_pointer(in, a, [length])
        call c_f_pointer(inout, b, [length])
        b = 10*a + b
    end subroutine

    subroutine query(state, status, ierror)
        integer(wide) :: state
        STATUS(status)
        integer :: ierror
        FIELD(status, MPI_TAG) = int(state)
        call MPI_Status_set_elements(status, MPI_REAL, 3, ierror)
    end subroutine

    subroutine release(state, ierror)
        integer(wide) :: state
        integer :: ierror
        state = -state
        ierror = MPI_SUCCESS
    end subroutine

    subroutine cancel(state, complete, ierror)
        integer(wide) :: state
        logical :: complete
        integer :: ierror
        state = state + merge(100, 10, complete)
        ierror = MPI_SUCCESS
    end subroutine

    subroutine add_state(in_memory, datatype, count, in_file, position, state, ierror)
        type(c_ptr), value :: in_memory, in_file
        HANDLE(MPI_Datatype) :: datatype
        integer :: count, ierror
        integer(MPI_OFFSET_KIND) :: position
        integer(wide) :: state
        integer, pointer :: from(:), to(:)
        call c_f_pointer(in_memory, from, [position + count])
        call c_f_pointer(in_file, to, [count])
        to = from(position + 1:) + int(state)
        ierror = MPI_SUCCESS
    end subroutine

    subroutine file_extent(datatype, extent, state, ierror)
        HANDLE(MPI_Datatype) :: datatype
        integer(wide) :: extent, state
        integer :: ierror
        extent = 4
        ierror = merge(MPI_SUCCESS, MPI_ERR_TYPE, datatype == MPI_INTEGER)
    end subroutine
end module

program callbacks
    use procedures
    implicit none
    integer :: rank, ierror

    call MPI_Init(ierror)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
    call attributes()
    call predefined_attributes()
#ifndef WITH_mpi_f08
    call narrow_attributes()
#endif
    call errors()
    call operations()
    call generalized_request()
    call data_representation()
    call ignored_statuses()
    call MPI_Finalize(ierror)

contains

    integer(wide) function value_of(comm, keyval) result(value)
        HANDLE(MPI_Comm), intent(in) :: comm
        integer, intent(in) :: keyval
        logical :: found
        call MPI_Comm_get_attr(comm, keyval, value, found, ierror)
        if (.not. found) value = -1
    end function

    subroutine attributes()
        integer :: own, same, dropped, from_c
        HANDLE(MPI_Comm) :: first, second
        call MPI_Comm_create_keyval(copy, delete, own, big, ierror)
        call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, same, big, ierror)
        call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, delete, dropped, big, ierror)
        from_c = c_keyval()
        call MPI_Comm_set_attr(MPI_COMM_WORLD, own, big + 1, ierror)
        call MPI_Comm_set_attr(MPI_COMM_WORLD, dropped, big + 2, ierror)
        call MPI_Comm_set_attr(MPI_COMM_WORLD, from_c, big + 3, ierror)
        CHECK(c_sets(INTEGER_OF(MPI_COMM_WORLD), same, 64_wide) == MPI_SUCCESS)
        call MPI_Comm_dup(MPI_COMM_WORLD, first, ierror)
        call MPI_Comm_delete_attr(MPI_COMM_WORLD, from_c, ierror)
        call MPI_Comm_set_attr(MPI_COMM_WORLD, own, 0_wide, ierror)
        CHECK(deleted == big + 1)

        CHECK(value_of(first, own) == 2*big + 1)
        CHECK(value_of(first, dropped) == -1)
        CHECK(value_of(first, from_c) == big + 3)
        CHECK(value_of(first, same) == 64)
        call c_expects(INTEGER_OF(first), own, 2*big + 1, 8)
        call c_expects(INTEGER_OF(first), same, 64_wide, 0)
        call MPI_Comm_dup(first, second, ierror)
        CHECK(value_of(second, own) == -1)
        call MPI_Comm_free(first, ierror)
        CHECK(deleted == 2*big + 1)
        call MPI_Comm_free(second, ierror)
    end subroutine

    subroutine predefined_attributes()
        integer, asynchronous :: memory(6)
        integer(wide) :: value, address
        logical :: found
        HANDLE(MPI_Win) :: win
        CHECK(value_of(MPI_COMM_WORLD, MPI_TAG_UB) == huge(0))
        CHECK(value_of(MPI_COMM_WORLD, MPI_HOST) == MPI_PROC_NULL)
        call MPI_Win_create(memory, 24_wide, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win, ierror)
        call MPI_Get_address(memory, address, ierror)
        call MPI_Win_get_attr(win, MPI_WIN_BASE, value, found, ierror)
        CHECK(value == address)
        call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, found, ierror)
        CHECK(value == 24)
        call MPI_Win_get_attr(win, MPI_WIN_DISP_UNIT, value, found, ierror)
        CHECK(value == 4)
        call MPI_Win_free(win, ierror)
    end subroutine

#ifndef WITH_mpi_f08
    subroutine narrow_attributes()
        integer :: keyval, comm, values(2)
        logical :: found
        call MPI_Keyval_create(narrow_copy, MPI_NULL_DELETE_FN, keyval, -2, ierror)
        call MPI_Attr_put(MPI_COMM_SELF, keyval, -5, ierror)
        call MPI_Comm_dup(MPI_COMM_SELF, comm, ierror)
        values = 9
        call MPI_Attr_get(comm, keyval, values(1), found, ierror)
        CHECK(all(values == [-7, 9]) .and. value_of(comm, keyval) == -7)
        call c_expects(comm, keyval, -7_wide, 4)
        call MPI_Comm_free(comm, ierror)
    end subroutine
#endif

    subroutine errors()
        HANDLE(MPI_Errhandler) :: errhandler
        HANDLE(MPI_Comm) :: comm
        call MPI_Comm_dup(MPI_COMM_WORLD, comm, ierror)
        call MPI_Comm_create_errhandler(handler, errhandler, ierror)
        call MPI_Comm_set_errhandler(comm, errhandler, ierror)
        call MPI_Errhandler_free(errhandler, ierror)
        call MPI_Send(rank, 1, MPI_INTEGER, 99, 0, comm, ierror)
        CHECK(ierror == MPI_ERR_RANK .and. raised == MPI_ERR_RANK .and. raised_on == INTEGER_OF(comm))
        CHECK(c_sets(INTEGER_OF(comm), MPI_TAG_UB, 0_wide) == MPI_ERR_KEYVAL)
        CHECK(raised == MPI_ERR_KEYVAL)
        call MPI_Comm_free(comm, ierror)
    end subroutine

    subroutine operations()
        HANDLE(MPI_Op) :: op
        integer :: values(2)
        logical :: commutes
        call MPI_Op_create(append_digit, .false., op, ierror)
        call MPI_Op_commutative(op, commutes, ierror)
        values = [1, 5] + rank
        call MPI_Allreduce(MPI_IN_PLACE, values, 2, MPI_INTEGER, op, MPI_COMM_WORLD, ierror)
        CHECK(all(values == [12, 56]) .and. .not. commutes)
        call c_reduces(INTEGER_OF(op))
        call MPI_Op_free(op, ierror)
    end subroutine

    subroutine generalized_request()
        integer(wide), volatile :: state
        integer :: count
        HANDLE(MPI_Request) :: request
        STATUS(status)
        state = 1
        call MPI_Grequest_start(query, release, cancel, state, request, ierror)
        call MPI_Cancel(request, ierror)
        call MPI_Grequest_complete(request, ierror)
        call MPI_Wait(request, status, ierror)
        call MPI_Get_count(status, MPI_REAL, count, ierror)
        CHECK(FIELD(status, MPI_TAG) == 11 .and. count == 3 .and. state == -11)
    end subroutine

    subroutine data_representation()
        integer(MPI_OFFSET_KIND), parameter :: start = 0
        integer :: values(2)
        character(40) :: name
#ifdef LACKS_NULL_CONVERSION
        external :: MPI_CONVERSION_FN_NULL
#endif
        HANDLE(MPI_File) :: file
        write (name, '("callbacks.", i0, ".data")') getpid()
        call MPI_Register_datarep("added ", MPI_CONVERSION_FN_NULL, add_state, file_extent, 5_wide, ierror)
        call MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_RDWR + MPI_MODE_CREATE + MPI_MODE_DELETE_ON_CLOSE, &
                           MPI_INFO_NULL, file, ierror)
        call MPI_File_set_view(file, start, MPI_INTEGER, MPI_INTEGER, "added", MPI_INFO_NULL, ierror)
        call MPI_File_write_at(file, start, [1, 2], 2, MPI_INTEGER, MPI_STATUS_IGNORE, ierror)
        call MPI_File_read_at(file, start, values, 2, MPI_INTEGER, MPI_STATUS_IGNORE, ierror)
        CHECK(all(values == [6, 7]))
        call MPI_File_close(file, ierror)
    end subroutine

    subroutine ignored_statuses()
#ifdef WITH_mpi_f08
        call c_knows_f08(MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE)
#else
        call c_knows(MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE)
#endif
    end subroutine
end program
