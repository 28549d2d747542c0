# The launcher, also installed as mpirun.
file(GLOB mpiexec_sources CONFIGURE_DEPENDS *.c)
add_command(mpiexec ${mpiexec_sources})
target_link_libraries(mpiexec PRIVATE checkpoint faces PkgConfig::HWLOC Threads::Threads)
add_alias(mpiexec mpirun)
