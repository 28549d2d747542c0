# The command `lucid`.
file(GLOB lucid_sources CONFIGURE_DEPENDS *.c)
list(FILTER lucid_sources EXCLUDE REGEX "/(catalog|tune).c$")
add_command(lucid ${lucid_sources}
  ../../src/mpit/names.c ../../src/mpit/setting_table.c ../../src/mpit/setting_text.c
  ../../src/mpit/setting_file.c ../../src/mpit/ticks.c)
target_link_libraries(lucid PRIVATE checkpoint faces PkgConfig::DW PkgConfig::INSPECTION m)
target_link_libraries(lucid PRIVATE -l:libstdc++.so.6) # for its demangler
# It reads the library's structures in the memory of running ranks.
target_include_directories(lucid PRIVATE ${CMAKE_BINARY_DIR}/generated/types_only)
add_dependencies(lucid lucid_headers)
# These copy objects out of such a rank, where a flag may be any byte.
set_source_files_properties(operations.c snapshot.c PROPERTIES
  COMPILE_OPTIONS -fno-sanitize=bool)
set(page ${CMAKE_CURRENT_SOURCE_DIR}/report.html)
file(MD5 ${page} page_hash) # so that a compiler cache, which sees no .incbin, sees a change
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
set_source_files_properties(report_file.c PROPERTIES
  COMPILE_DEFINITIONS REPORT_PAGE="${page}" COMPILE_OPTIONS -frandom-seed=${page_hash})

# `lucid vars` and `lucid tune` use the library through the public mpi.h. The first also writes the
# reference page.
add_library(catalog STATIC catalog.c tune.c)
target_link_libraries(catalog PRIVATE tools_common mpi_abi PkgConfig::INSPECTION)
target_link_libraries(lucid PRIVATE catalog)
set_target_properties(lucid PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
set(documents ${CMAKE_BINARY_DIR}/share/doc/lucid)
file(MAKE_DIRECTORY ${documents})
add_custom_command(TARGET lucid POST_BUILD
  COMMAND env -i "PATH=$ENV{PATH}" ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:lucid>
    vars --markdown > ${documents}/variables.md)
install(FILES ${documents}/variables.md DESTINATION share/doc/lucid)
