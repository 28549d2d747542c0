# Model checks under C11's weak ordering. checker/model.h explains the method.
#
# The code under test is compiled with ThreadSanitizer's instrumentation, but is linked to the
# checker in place of that sanitizer's runtime. A build that has a real sanitizer cannot do that.
if(LUCID_SANITIZE OR CMAKE_CROSSCOMPILING)
    return()
endif()

add_compile_options(-O2 -g -UNDEBUG)
add_library(model_checker OBJECT
    checker/atomics.c checker/explore.c checker/hooks.c checker/memory.c)
# The fortified longjmp refuses to jump to another coroutine's stack.
target_compile_options(model_checker PRIVATE -U_FORTIFY_SOURCE -fcf-protection=none)

function(add_model_test name)
    add_executable(${name} ${ARGN} $<TARGET_OBJECTS:model_checker> $<TARGET_OBJECTS:common>)
    target_include_directories(${name} PRIVATE . ${PROJECT_SOURCE_DIR}/src)
    # The checker must also see the functions that are hidden from the real sanitizer.
    target_compile_definitions(${name} PRIVATE LUCID_NO_MEASURING no_sanitize_thread=unused)
    target_compile_options(${name} PRIVATE -fsanitize=thread -ffunction-sections
        $<$<C_COMPILER_ID:GNU>:-Wno-tsan>)
    # Functions that no test calls need no mocks. Fixed addresses let a trace name source lines.
    target_link_options(${name} PRIVATE -Wl,--gc-sections -no-pie)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    add_test(NAME ${name} COMMAND ${name})
endfunction()

set(shm ${PROJECT_SOURCE_DIR}/src/transport/shm)
add_model_test(model.litmus checker/litmus.c)
add_model_test(model.shm shm/scenarios.c shm/adapter.c ${shm}/mailbox.c ${shm}/port.c ${shm}/ring.c)
