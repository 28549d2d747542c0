# The installed files other than code. Each locates the installation from its own path.

set(share ${CMAKE_BINARY_DIR}/share)

function(add_pkg_config libraries)
    foreach(name ${ARGN})
        configure_file(mpi.pc.in ${CMAKE_BINARY_DIR}/lib/pkgconfig/${name}.pc @ONLY)
    endforeach()
endfunction()
add_pkg_config(-lmpi_abi lucid-mpi mpi mpi-c mpi-cxx)
if(LUCID_FORTRAN)
    add_pkg_config("-lmpi_abi_fortran -lmpi_abi" lucid-mpi-fort mpi-fort)
endif()
install(DIRECTORY ${CMAKE_BINARY_DIR}/lib/pkgconfig DESTINATION lib)

configure_file(modulefile ${share}/modulefiles/lucid-mpi/${PROJECT_VERSION} COPYONLY)
foreach(name lucid mpiexec mpirun)
    configure_file(completion.bash ${share}/bash-completion/completions/${name} COPYONLY)
endforeach()
install(DIRECTORY ${share}/modulefiles ${share}/bash-completion DESTINATION share)

install(DIRECTORY ../docs ../examples DESTINATION share/doc/lucid)
install(FILES ../README.md ../CHANGELOG.md ../LICENSE DESTINATION share/doc/lucid)

find_program(LUCID_HELP2MAN help2man)
if(NOT LUCID_HELP2MAN OR CMAKE_CROSSCOMPILING OR LUCID_SANITIZE)
    message(STATUS "Building without man pages, which need help2man and a plain, native build")
    return()
endif()
set(commands lucid mpiexec mpicc mpicxx)
if(LUCID_FORTRAN)
    list(APPEND commands mpifort)
endif()
add_custom_command(OUTPUT ${share}/man/man1/lucid.1
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/man-pages ${CMAKE_BINARY_DIR} ${PROJECT_VERSION}
    DEPENDS man-pages ${commands}
    COMMENT "Writing the man pages")
add_custom_target(man_pages ALL DEPENDS ${share}/man/man1/lucid.1)
install(DIRECTORY ${share}/man DESTINATION share)
