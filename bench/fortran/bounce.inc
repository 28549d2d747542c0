! The body of each routine in bounce.f90.
integer(c_int64_t) :: hops
integer(c_int), value :: rank, trips
integer :: i, ierror
do i = 1, trips
    if (rank == 0) call MPI_Send(hops, 1, MPI_INTEGER8, 1, 0, MPI_COMM_WORLD, ierror)
    call MPI_Recv(hops, 1, MPI_INTEGER8, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror)
    hops = hops + 1
    if (rank == 1) call MPI_Send(hops, 1, MPI_INTEGER8, 0, 0, MPI_COMM_WORLD, ierror)
end do
