# Saving and restoring jobs, for mpiexec and lucid. Only the directory's side is portable.
set(portable company.c crew.c directory.c files.c manifest.c manifest_check.c pages_read.c
  pages_write.c report.c verify.c)
file(GLOB journal CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} journal/*.c)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
list(REMOVE_ITEM sources unported.c)
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set(sources ${portable} unported.c)
endif()
add_library(checkpoint STATIC ${sources} ${journal})
target_link_libraries(checkpoint PUBLIC tools_common Threads::Threads)
set_source_files_properties(digest_avx2.c PROPERTIES COMPILE_OPTIONS -mavx2)
