# The commands: mpiexec and mpirun, the compiler wrappers, and lucid.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.8)
pkg_check_modules(DW REQUIRED IMPORTED_TARGET libdw)
pkg_check_modules(INSPECTION REQUIRED IMPORTED_TARGET jansson otf2)
pkg_check_modules(ELF REQUIRED IMPORTED_TARGET libelf)

add_library(tools_common STATIC common.c $<TARGET_OBJECTS:common>)
target_include_directories(tools_common PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(tools_common PUBLIC LUCID_VERSION="${PROJECT_VERSION}")

add_subdirectory(image)

add_library(faces STATIC faces.c)
target_link_libraries(faces PUBLIC tools_common PkgConfig::ELF)

function(add_command name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE tools_common)
  install(TARGETS ${name} DESTINATION bin)
endfunction()

function(add_alias name alias)
  set(link ${CMAKE_BINARY_DIR}/bin/${alias})
  add_custom_command(TARGET ${name} POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E create_symlink ${name} ${link})
  install(FILES ${link} DESTINATION bin)
endfunction()

function(add_wrapper name compiler variable)
  add_command(${name} wrapper/wrapper.c)
  target_compile_definitions(${name} PRIVATE
    DEFAULT_COMPILER="${compiler}" COMPILER_VARIABLE="${variable}")
endfunction()

file(GLOB mpiexec_sources CONFIGURE_DEPENDS mpiexec/*.c)
add_command(mpiexec ${mpiexec_sources})
target_link_libraries(mpiexec PRIVATE checkpoint faces PkgConfig::HWLOC Threads::Threads)
add_alias(mpiexec mpirun)

add_wrapper(mpicc cc LUCID_CC)
add_wrapper(mpicxx c++ LUCID_CXX)
add_alias(mpicxx mpic++)
if(LUCID_FORTRAN)
  add_wrapper(mpifort ${LUCID_FORTRAN} LUCID_FC)
  target_compile_definitions(mpifort PRIVATE FORTRAN=true)
  add_dependencies(mpifort mpi_abi_fortran)
  add_alias(mpifort mpif90)
  add_alias(mpifort mpif77)
endif()

file(GLOB lucid_sources CONFIGURE_DEPENDS lucid/*.c)
list(FILTER lucid_sources EXCLUDE REGEX "/(catalog|tune).c$")
add_command(lucid ${lucid_sources}
  ../src/mpit/names.c ../src/mpit/setting_table.c ../src/mpit/setting_text.c
  ../src/mpit/setting_file.c ../src/mpit/ticks.c)
target_link_libraries(lucid PRIVATE checkpoint faces PkgConfig::DW PkgConfig::INSPECTION m)
target_link_libraries(lucid PRIVATE -l:libstdc++.so.6) # for its demangler
# It reads the library's structures in the memory of running ranks.
target_include_directories(lucid PRIVATE ${CMAKE_BINARY_DIR}/generated/types_only)
add_dependencies(lucid lucid_headers)
# These copy objects out of such a rank, where a flag may be any byte.
set_source_files_properties(lucid/operations.c lucid/snapshot.c PROPERTIES
  COMPILE_OPTIONS -fno-sanitize=bool)
set(page ${CMAKE_CURRENT_SOURCE_DIR}/lucid/report.html)
file(MD5 ${page} page_hash) # so that a compiler cache, which sees no .incbin, sees a change
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
set_source_files_properties(lucid/report_file.c PROPERTIES
  COMPILE_DEFINITIONS REPORT_PAGE="${page}" COMPILE_OPTIONS -frandom-seed=${page_hash})

# `lucid vars` and `lucid tune` use the library through the public mpi.h. The first also writes the
# reference page.
add_library(catalog STATIC lucid/catalog.c lucid/tune.c)
target_link_libraries(catalog PRIVATE tools_common mpi_abi PkgConfig::INSPECTION)
target_link_libraries(lucid PRIVATE catalog)
set_target_properties(lucid PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
set(documents ${CMAKE_BINARY_DIR}/share/doc/lucid)
file(MAKE_DIRECTORY ${documents})
add_custom_command(TARGET lucid POST_BUILD
  COMMAND env -i "PATH=$ENV{PATH}" ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:lucid>
    vars --markdown > ${documents}/variables.md)
install(FILES ${documents}/variables.md DESTINATION share/doc/lucid)

add_subdirectory(redirect)
