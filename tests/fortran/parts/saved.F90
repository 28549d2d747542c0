! Uses units of every sort before and after a pause, which lasts until the file "go" exists.
! A receive and a reduction on array sections are pending meanwhile.
program saved
    use mpi_f08
    implicit none
    integer, asynchronous :: table(3, 4)
    integer :: input, log, stream, direct, scratch, rank, step, value, total
    character :: digit
    logical :: go
    type(MPI_Request) :: requests(2)

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    write (digit, '(i1)') rank
    open (newunit=input, file="input", action="read")
    open (newunit=log, file="log"//digit)
    open (newunit=stream, file="stream"//digit, access="stream")
    open (newunit=direct, file="direct"//digit, access="direct", recl=4)
    open (newunit=scratch, status="scratch", form="unformatted")
    table = rank + 1
    call MPI_Irecv(table(1, :), 4, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Iallreduce(MPI_IN_PLACE, table(2, :), 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, requests(2))

    do step = 1, 2000
        read (input, *) value
        call MPI_Allreduce(value, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
        write (log, '(i0)') total
        write (stream) total
        write (direct, rec=2001 - step) total
        write (scratch) total
        if (step == 900) flush (log)
        if (step == 900) flush (scratch)
        if (step == 1000) call pause()
    end do

    call MPI_Send(table(3, :), 4, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    rewind (scratch)
    total = 0
    do step = 1, 2000
        read (scratch) value
        total = total + value
    end do
    if (rank == 0) print '(*(i0, :, " "))', total, sum(table, 2)
    call MPI_Finalize()

contains

    subroutine pause()
        if (rank == 0) print '(a)', "ready"
        flush (6)
        go = .false.
        do while (.not. go)
            inquire (file="go", exist=go)
            call MPI_Bcast(go, 1, MPI_LOGICAL, 0, MPI_COMM_WORLD)
        end do
    end subroutine
end program
