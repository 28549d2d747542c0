! What CHECK calls.
subroutine failed(file, line)
    use, intrinsic :: iso_fortran_env, only: error_unit
    character(*), intent(in) :: file
    integer, intent(in) :: line
    write (error_unit, '(a, ":", i0, ": failed")') file, line
    error stop 1
end subroutine
