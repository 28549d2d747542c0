! Array sections as buffers. The model is Fortran's own assignment to the same section.
! BINDINGS: mpi mpi_f08
! RUN: ranks=1,3
#include "binding.inc"
! The type of a partition's count, which MPI 4 defines as an MPI_Count.
#ifdef FOR_PEER
#define EACH(count) int(count, MPI_COUNT_KIND)
#else
#define EACH(count) count
#endif
program sections
    use, intrinsic :: iso_c_binding
    USE_MPI
    implicit none
    integer, parameter :: n = 6, wide = MPI_ADDRESS_KIND
    integer :: rank, ranks, ierror, round, i
    integer :: first(3), last(3), step(3)
    integer, asynchronous :: cube(n, n, n)
    integer :: model(n, n, n)
    HANDLE(MPI_Request) :: request, requests(2)
#define PART(array) array(first(1):last(1):step(1), first(2):last(2):step(2), first(3):last(3):step(3))

    CHECK(MPI_SUBARRAYS_SUPPORTED .and. MPI_ASYNC_PROTECTS_NONBLOCKING)
    call MPI_Init(ierror)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
    call seed()
    do round = 1, 200
        call random_messages()
        call random_collective()
    end do
#ifndef FOR_PEER
    call components() ! With MPICH's module, gfortran passes a temporary.
#endif
    call kinds_of_array(cube)
    call persistent()
    call partitioned()
    call one_sided()
    call in_a_file()
    call refusals()
    call MPI_Finalize(ierror)

contains

    subroutine seed()
        character(20) :: text
        integer :: length, number, status
        call get_environment_variable("TEST_SEED", text)
        read (text, *, iostat=status) number
        if (status /= 0) number = 1
        call random_seed(size=length)
        call random_seed(put=[(number + i, i=1, length)])
    end subroutine

    integer function up_to(most)
        integer, intent(in) :: most
        real :: fraction
        call random_number(fraction)
        up_to = min(1 + int(fraction*most), most)
    end function

    ! Returns the number of elements. Some dimensions are whole, so that they join.
    integer function new_section()
        integer :: d
        do d = 1, 3
            first(d) = up_to(n)
            last(d) = up_to(n)
            step(d) = sign(up_to(3), last(d) - first(d))
            if (up_to(3) > 1) cycle
            first(d) = 1
            last(d) = n
            step(d) = 1
        end do
        cube = reshape([(i, i=1, n**3)], shape(cube))
        model = cube
        new_section = size(PART(cube))
    end function

    ! Blocks of integers with gaps; a plain integer is the most likely.
    subroutine random_messages()
        integer, allocatable, asynchronous :: line(:), got(:)
        integer, allocatable :: used(:)
        integer :: elements, length, extent, count, k
        HANDLE(MPI_Datatype) :: block, item
        elements = new_section()
        extent = min(max(up_to(8) - 3, 1), elements)
        length = up_to(extent)
        count = up_to(elements/extent)
        call MPI_Type_contiguous(length, MPI_INTEGER, block, ierror)
        call MPI_Type_create_resized(block, 0_wide, 4_wide*extent, item, ierror)
        call MPI_Type_commit(item, ierror)
        used = [((i*extent + k, k=1, length), i=0, count - 1)]
        line = pack(PART(model), .true.)
        allocate (got(size(used)))

        call MPI_Issend(PART(cube), count, item, 0, 0, MPI_COMM_SELF, request, ierror)
        call MPI_Recv(got, size(got), MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE, ierror)
        call MPI_Wait(request, MPI_STATUS_IGNORE, ierror)
        CHECK(all(got == line(used)))

        call MPI_Irecv(PART(cube), count, item, 0, 0, MPI_COMM_SELF, request, ierror)
        call MPI_Type_free(item, ierror)
        call MPI_Type_free(block, ierror)
        call MPI_Send(-got, size(got), MPI_INTEGER, 0, 0, MPI_COMM_SELF, ierror)
        call MPI_Wait(request, MPI_STATUS_IGNORE, ierror)
        line(used) = -got
        PART(model) = reshape(line, shape(PART(model)))
        CHECK(all(cube == model))
    end subroutine

    ! Meanwhile the program changes the last element, if the operation does not use it.
    subroutine random_collective()
        integer, allocatable :: line(:)
        integer :: elements, count, corner(3)
        elements = new_section()
        count = up_to(elements)
        line = pack(PART(model), .true.)
        line(:count) = line(:count)*ranks
        if (up_to(2) == 1) then
            call MPI_Allreduce(MPI_IN_PLACE, PART(cube), count, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror)
        else
            call MPI_Iallreduce(MPI_IN_PLACE, PART(cube), count, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, request, ierror)
            corner = first + (shape(PART(cube)) - 1)*step
            if (count < elements) cube(corner(1), corner(2), corner(3)) = 0
            if (count < elements) line(elements) = 0
            call MPI_Wait(request, MPI_STATUS_IGNORE, ierror)
        end if
        PART(model) = reshape(line, shape(PART(model)))
        CHECK(all(cube == model))
    end subroutine

    subroutine components()
        type particle
            complex :: z
            integer :: id
        end type
        type(particle), asynchronous, target :: particles(4)
        character(5), asynchronous :: words(3)
        complex, pointer :: places(:)
        integer(wide) :: whole, part
        particles = particle(0, 7)
        words = "....."
        call MPI_Irecv(particles%z, 4, MPI_COMPLEX, 0, 0, MPI_COMM_SELF, requests(1), ierror)
        call MPI_Irecv(words(:) (2:3), 6, MPI_CHARACTER, 0, 1, MPI_COMM_SELF, requests(2), ierror)
        call MPI_Send([(cmplx(i, -i), i=1, 4)], 4, MPI_COMPLEX, 0, 0, MPI_COMM_SELF, ierror)
        call MPI_Send("abcdef", 6, MPI_CHARACTER, 0, 1, MPI_COMM_SELF, ierror)
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierror)
        CHECK(all(particles%z == [(cmplx(i, -i), i=1, 4)]) .and. all(particles%id == 7))
        CHECK(all(words == [".ab..", ".cd..", ".ef.."]))
        places => particles%z
        call MPI_Allreduce(MPI_IN_PLACE, places, 4, MPI_COMPLEX, MPI_SUM, MPI_COMM_WORLD, ierror)
        CHECK(particles(4)%z == cmplx(4, -4)*ranks .and. all(particles%id == 7))
        call MPI_Get_address(particles, whole, ierror)
        call MPI_Get_address(particles%id, part, ierror)
        CHECK(part - whole == 8)
    end subroutine

    subroutine kinds_of_array(assumed_size)
        integer :: assumed_size(n, *), got(4), square(2, 2)
        integer, allocatable :: absent(:, :)
        integer, pointer :: unassociated(:) => null()
        assumed_size(:4, 1) = [1, 2, 3, 4]
        call MPI_Irecv(got, 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(1), ierror)
        call MPI_Isend(assumed_size, 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(2), ierror)
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierror)
        CHECK(all(got == [1, 2, 3, 4])) ! though it is not ASYNCHRONOUS
        square = reshape(got, [2, 2])
        call MPI_Allgather(transpose(square), 4, MPI_INTEGER, got, 4, MPI_INTEGER, MPI_COMM_SELF, ierror)
        CHECK(all(got == [1, 3, 2, 4]))
        call MPI_Allgather(cshift(square, 1), 4, MPI_INTEGER, got, 4, MPI_INTEGER, MPI_COMM_SELF, ierror)
        CHECK(all(got == [2, 1, 4, 3]))
        call MPI_Bcast(absent, 0, MPI_INTEGER, 0, MPI_COMM_WORLD, ierror)
        call MPI_Ibcast(unassociated, 0, MPI_INTEGER, 0, MPI_COMM_WORLD, requests(1), ierror)
        call MPI_Ibcast(got(3:1:2), 0, MPI_INTEGER, 0, MPI_COMM_WORLD, requests(2), ierror)
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierror)
    end subroutine

    subroutine persistent()
        integer, asynchronous :: table(2, ranks)
        logical :: done
        table = 0
        call MPI_Alltoall_init(table(1, :), 1, MPI_INTEGER, table(2, :), 1, MPI_INTEGER, MPI_COMM_WORLD, &
                               MPI_INFO_NULL, request, ierror)
        do round = 1, 3
            table(1, :) = round*rank
            call MPI_Start(request, ierror)
            done = .false.
            do while (.not. done)
                call MPI_Request_get_status(request, done, MPI_STATUS_IGNORE, ierror)
            end do
            CHECK(all(table(2, :) == [(round*i, i=0, ranks - 1)]))
            table(2, :) = -1
            call MPI_Wait(request, MPI_STATUS_IGNORE, ierror)
            CHECK(all(table(2, :) == -1))
        end do
        call MPI_Request_free(request, ierror)
    end subroutine

    subroutine partitioned()
        integer, asynchronous :: from(3, 4), to(16)
        to = 0
        call MPI_Psend_init(from(:2, :), 2, EACH(4), MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, requests(1), ierror)
        call MPI_Precv_init(to(16:1:-2), 4, EACH(2), MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, requests(2), ierror)
        call MPI_Startall(2, requests, ierror)
        from = reshape([(i, i=1, 12)], shape(from))
        call MPI_Pready_range(0, 1, requests(1), ierror)
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierror)
        CHECK(all(to(16:1:-2) == [1, 2, 4, 5, 7, 8, 10, 11]) .and. all(to(::2) == 0))
        call MPI_Request_free(requests(1), ierror)
        call MPI_Request_free(requests(2), ierror)
    end subroutine

    subroutine one_sided()
        integer, asynchronous :: memory(3), table(2, 4)
        HANDLE(MPI_Win) :: win
        memory = 0
        table = reshape([(i, i=1, 8)], shape(table))
        call MPI_Win_create(memory, 12_wide, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win, ierror)
        call MPI_Win_fence(0, win, ierror)
        call MPI_Accumulate(table(1, :), 3, MPI_INTEGER, 0, 0_wide, 3, MPI_INTEGER, MPI_SUM, win, ierror)
        call MPI_Win_fence(0, win, ierror)
        call MPI_Get(table(2, :), 3, MPI_INTEGER, 0, 0_wide, 3, MPI_INTEGER, win, ierror)
        call MPI_Fetch_and_op(table(1, :), table(1, 4:1:-1), MPI_INTEGER, 0, 1_wide, MPI_NO_OP, win, ierror)
        call MPI_Win_fence(0, win, ierror)
        CHECK(all(table(2, :) == [ranks, 3*ranks, 5*ranks, 8]) .and. table(1, 4) == 3*ranks)
        call MPI_Win_free(win, ierror)
    end subroutine

    subroutine in_a_file()
        integer(MPI_OFFSET_KIND), parameter :: start = 0
        integer, asynchronous :: table(2, 3)
        character(40) :: name
        HANDLE(MPI_File) :: file
        write (name, '("sections.", i0, ".data")') getpid()
        table = reshape([(i, i=1, 6)], shape(table))
        call MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_RDWR + MPI_MODE_CREATE + MPI_MODE_DELETE_ON_CLOSE, &
                           MPI_INFO_NULL, file, ierror)
        call MPI_File_set_view(file, start, MPI_INTEGER, MPI_INTEGER, "external32", MPI_INFO_NULL, ierror)
        call MPI_File_write(file, table(1, :), 3, MPI_INTEGER, MPI_STATUS_IGNORE, ierror)
        call MPI_File_read_at_all_begin(file, start, table(2, 3:1:-1), 3, MPI_INTEGER, ierror)
        call MPI_File_read_at_all_end(file, table(2, 3:1:-1), MPI_STATUS_IGNORE, ierror)
        CHECK(all(table(2, :) == [5, 3, 1]))
        call MPI_File_close(file, ierror)
    end subroutine

    subroutine expect_refusal(words)
        character(*) :: words
        character(MPI_MAX_ERROR_STRING) :: text
        integer :: length, code
        code = ierror
        call MPI_Error_string(code, text, length, ierror)
        CHECK(code == MPI_ERR_BUFFER .and. index(text, words) > 0)
    end subroutine

    subroutine refusals()
        HANDLE(MPI_Win) :: win
        call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, ierror)
        call MPI_Send(cube(1, :, 1), n + 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, ierror)
        call expect_refusal("buf is an array section of 24 bytes")
        call MPI_Win_create(cube(1, :, 1), 4_wide, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win, ierror)
        call expect_refusal("it must be contiguous")
        call MPI_Psend_init(cube(:3, :2, 1), 3, EACH(2), MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, request, ierror)
        call expect_refusal("a multiple of 12 bytes")
        call MPI_Send(cube(1, :, 1), -1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, ierror)
        CHECK(ierror == MPI_ERR_COUNT)
    end subroutine
end program
