# What the library and the commands share. Like the library, it links only libc.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(common OBJECT ${sources})
set_target_properties(common PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
