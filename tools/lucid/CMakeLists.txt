# The command `lucid`. `lucid vars` and `lucid tune` use the library, through the public mpi.h.
file(GLOB_RECURSE lucid_sources CONFIGURE_DEPENDS *.c)
add_command(lucid ${lucid_sources})
target_link_libraries(lucid PRIVATE checkpoint loader mpi_abi PkgConfig::DW PkgConfig::INSPECTION m)
target_link_libraries(lucid PRIVATE -l:libstdc++.so.6) # for its demangler
set_target_properties(lucid PROPERTIES INSTALL_RPATH $ORIGIN/../lib)

# The HTML page is embedded with .incbin, which a compiler cache cannot see. Its hash among the
# options makes the cache miss when the page changes.
set(page ${CMAKE_CURRENT_SOURCE_DIR}/report/page.html)
file(MD5 ${page} page_hash)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
set_source_files_properties(report/file.c PROPERTIES
  COMPILE_DEFINITIONS REPORT_PAGE="${page}" COMPILE_OPTIONS -frandom-seed=${page_hash})

# `lucid vars` writes the reference page of settings, variables and events.
set(documents ${CMAKE_BINARY_DIR}/share/doc/lucid)
file(MAKE_DIRECTORY ${documents})
add_custom_command(TARGET lucid POST_BUILD
  COMMAND env -i "PATH=$ENV{PATH}" ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:lucid>
    vars --markdown > ${documents}/variables.md)
install(FILES ${documents}/variables.md DESTINATION share/doc/lucid)
