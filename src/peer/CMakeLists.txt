# The libraries for programs that were built for MPICH or Open MPI: the same layers as the standard
# one, behind other entry points. They lie apart, where ldconfig does not look.

set(folder ${generated}/peers)
file(GLOB peer_inputs CONFIGURE_DEPENDS
    ${CMAKE_SOURCE_DIR}/gen/peers/*.py ${CMAKE_SOURCE_DIR}/spec/peers/*.txt)
list(TRANSFORM chapters REPLACE ".*/spec/functions/(.*)/(.*)\\.txt" "${folder}/\\1_\\2.c"
    OUTPUT_VARIABLE entries)
list(APPEND entries ${folder}/peers_legacy.c)
set(headers ${folder}/legacy_api.h ${folder}/mpich/constants.h ${folder}/mpich/handles.def
    ${folder}/openmpi/constants.h ${folder}/openmpi/handles.def)
add_custom_command(OUTPUT ${entries} ${headers}
    COMMAND Python3::Interpreter -B -m gen.peers spec ${CMAKE_BINARY_DIR}
    WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}
    DEPENDS ${chapters} ${generator_inputs} ${peer_inputs}
    COMMENT "Generating the peers' faces")
add_custom_target(peer_sources DEPENDS ${entries} ${headers})

# Less optimization halves the build time of the calls whose speed does not matter.
set(cold_entries ${entries})
list(FILTER cold_entries EXCLUDE REGEX "/(core_|rma_access|rma_epoch)[^/]*$")
set_source_files_properties(${entries} PROPERTIES COMPILE_OPTIONS -g1)
set_source_files_properties(${cold_entries} PROPERTIES COMPILE_OPTIONS "-O1;-g1")

function(add_face peer version)
    add_library(${peer} SHARED ${ARGN} face.c legacy.c missing.c values.c ${entries}
        "$<FILTER:$<TARGET_OBJECTS:lucid_objects>,EXCLUDE,_entry\\.c\\.o|standard_face>")
    add_dependencies(${peer} peer_sources lucid_objects)
    target_include_directories(${peer} PRIVATE .. ${generated} ${generated}/types_only)
    target_compile_definitions(${peer} PRIVATE PEER_HEADER="peer/${peer}.h")
    target_link_options(${peer} PRIVATE -Wl,-z,nodelete -Wl,-soname,libmpi.so.${version})
    set_target_properties(${peer} PROPERTIES C_VISIBILITY_PRESET hidden
        OUTPUT_NAME mpi_abi_${peer} NO_SONAME ON
        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/lucid)
endfunction()

add_face(mpich 12 mpich.c)
add_face(openmpi 40 openmpi.c openmpi_cxx.c)
