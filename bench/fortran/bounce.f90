! The ping-pong of main.c's bounce_c, in each Fortran binding.

subroutine bounce_mpif(hops, rank, trips) bind(C)
    use, intrinsic :: iso_c_binding
    implicit none
    include "mpif.h"
    include "bounce.inc"
end subroutine

subroutine bounce_mpi(hops, rank, trips) bind(C)
    use, intrinsic :: iso_c_binding
    use mpi
    implicit none
    include "bounce.inc"
end subroutine

subroutine bounce_mpi_f08(hops, rank, trips) bind(C)
    use, intrinsic :: iso_c_binding
    use mpi_f08
    implicit none
    include "bounce.inc"
end subroutine
