// Checks a buffer of the program's before the kernel or an adapter is told to use it.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Raises the signal of the first bad page in the calling thread. It changes no byte.
void pages_touch_for_writing(void *start, size_t bytes);
// For a thread that takes no signals. Linux cannot be asked before 5.14, so there a bad page ends
// the process.
bool pages_are_readable(const void *start, size_t bytes);
