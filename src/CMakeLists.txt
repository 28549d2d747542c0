# The library: generated entry points over the layers, shared and static.

set(generated ${CMAKE_BINARY_DIR}/generated)
file(GLOB chapters CONFIGURE_DEPENDS ${CMAKE_SOURCE_DIR}/spec/functions/*/*.txt)
file(GLOB generator_inputs CONFIGURE_DEPENDS
    ${CMAKE_SOURCE_DIR}/gen/*.py ${CMAKE_SOURCE_DIR}/spec/*.txt ${CMAKE_SOURCE_DIR}/spec/*.in)
foreach(chapter ${chapters})
    string(REGEX REPLACE ".*/spec/functions/(.*)\\.txt" "${generated}/\\1" stem ${chapter})
    list(APPEND entry_sources ${stem}_entry.c)
    list(APPEND api_headers ${stem}_api.h)
endforeach()
add_custom_command(
    OUTPUT ${CMAKE_BINARY_DIR}/include/mpi.h ${generated}/types_only/mpi.h
        ${generated}/handle_names.def ${entry_sources} ${api_headers}
    COMMAND Python3::Interpreter -B -m gen spec ${CMAKE_BINARY_DIR} ${PROJECT_VERSION}
    WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}
    DEPENDS ${chapters} ${generator_inputs}
    COMMENT "Generating headers and entry points")

add_custom_target(lucid_headers DEPENDS ${generated}/types_only/mpi.h)

foreach(layer ${LUCID_LAYERS})
    file(GLOB layer_sources CONFIGURE_DEPENDS ${layer}/*.c)
    list(APPEND sources ${layer_sources})
endforeach()

# Its own mpi.h declares no function, so the library cannot call an MPI_ name.
add_library(lucid_objects OBJECT ${sources} ${entry_sources} ${api_headers})
add_dependencies(lucid_objects lucid_headers)
target_include_directories(lucid_objects PRIVATE . ${generated} ${generated}/types_only)
set_source_files_properties(observe/start.c PROPERTIES
    COMPILE_DEFINITIONS LUCID_VERSION="${PROJECT_VERSION}")
set_target_properties(lucid_objects PROPERTIES
    POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)

add_library(mpi_abi SHARED $<TARGET_OBJECTS:lucid_objects>)
target_include_directories(mpi_abi INTERFACE ${CMAKE_BINARY_DIR}/include)
set_target_properties(mpi_abi PROPERTIES SOVERSION 1)
# Threads may outlive a dlclose, and run our destructor when they end.
target_link_options(mpi_abi PRIVATE -Wl,-z,nodelete)

# One object with all but the ABI's symbols made local, so that none can clash with a program's.
set(archive ${CMAKE_BINARY_DIR}/lib/libmpi_abi.a)
add_custom_command(OUTPUT ${archive}
    COMMAND ${CMAKE_LINKER} -r -o lucid.o $<TARGET_OBJECTS:lucid_objects>
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden lucid.o
    COMMAND ${CMAKE_COMMAND} -E make_directory ${CMAKE_BINARY_DIR}/lib
    COMMAND ${CMAKE_AR} rcs ${archive} lucid.o
    DEPENDS lucid_objects $<TARGET_OBJECTS:lucid_objects>
    COMMENT "Making the static library"
    COMMAND_EXPAND_LISTS)
add_custom_target(mpi_abi_static ALL DEPENDS ${archive})

install(TARGETS mpi_abi LIBRARY DESTINATION lib)
install(FILES ${archive} DESTINATION lib)
install(FILES ${CMAKE_BINARY_DIR}/include/mpi.h DESTINATION include)
