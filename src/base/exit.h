// The library's own last steps, which must follow any MPI call that a program makes as it exits.
#pragma once

// Runs after the program's exit handlers and destructors, in a static link too.
#define after_main __attribute__((destructor(101)))
