// Tells the program's callbacks, and tools, about each checkpoint. Private to this folder.
#pragma once

#include <stdbool.h>

// Whether a checkpoint is over and its listeners have yet to hear of that.
bool listeners_are_behind(void);

// Whether this is the thread that runs the callbacks.
bool listeners_are_running_here(void);
