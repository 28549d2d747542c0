// Checks the pages of a program's buffer before the kernel or a network adapter uses it.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Touches each page without changing it, so that a bad one raises its signal in this thread.
void pages_touch_for_writing(void *start, size_t bytes);
// For a thread that blocks signals: asks the kernel instead of touching the pages. Linux before
// 5.14 cannot answer, so there it does touch them, and a bad page ends the process.
bool pages_are_readable(const void *start, size_t bytes);
