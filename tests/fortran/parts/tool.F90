! A tool in Fortran, which replaces specific routines and prints their names.
#include "binding.inc"
#if defined(WITH_mpi_f08)
#define SIZEOF MPI_Sizeof_f08ts
#define SYNC_REG MPI_F_sync_reg_f08ts
#define IRECV MPI_Irecv_f08ts
#define WTIME MPI_Wtime_f08
#define MODULE mpi_f08
#define IERROR integer, optional, intent(out) :: ierror
#else
#define SIZEOF MPI_Sizeof_fts
#define SYNC_REG MPI_F_sync_reg_fts
#define IRECV MPI_Irecv_fts
#define WTIME MPI_Wtime
#define MODULE mpi
#define IERROR integer :: ierror
#endif

subroutine SIZEOF(x, size, ierror)
    use MODULE, only: PMPI_Sizeof
    type(*), dimension(..) :: x
    integer, intent(out) :: size
    IERROR
    call PMPI_Sizeof(x, size, ierror)
    print '("Fortran:Sizeof=", i0)', size
end subroutine

subroutine SYNC_REG(buf)
    print '(a)', "Fortran:F_sync_reg"
end subroutine

double precision function WTIME()
    use MODULE, only: PMPI_Wtime
    print '(a)', "Fortran:Wtime"
    WTIME = PMPI_Wtime()
end function

subroutine IRECV(buf, count, datatype, source, tag, comm, request, ierror)
    use MODULE, only: PMPI_Irecv, MPI_Datatype, MPI_Comm, MPI_Request
    type(*), dimension(..), asynchronous :: buf
    integer, intent(in) :: count, source, tag
    HANDLE(MPI_Datatype), intent(in) :: datatype
    HANDLE(MPI_Comm), intent(in) :: comm
    HANDLE(MPI_Request), intent(out) :: request
    IERROR
    print '("Fortran:Irecv=", i0)', size(buf)
    call PMPI_Irecv(buf, count, datatype, source, tag, comm, request, ierror)
end subroutine

! As old tools have it. mpi_f08 does not come here.
subroutine MPI_Send(buf, count, datatype, dest, tag, comm, ierror)
    integer :: buf(*), count, datatype, dest, tag, comm, ierror
    print '(a)', "Fortran:Send"
    call PMPI_Send(buf, count, datatype, dest, tag, comm, ierror)
end subroutine
