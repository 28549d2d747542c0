// The memory that is attached to a dynamic window.
#pragma once

#include "core/span.h"
#include "rma/win.h"

// An error, unless the rank has attached all of the span, which lies between `low` and `high`.
int regions_check(struct win *win, int rank, const struct span *span, int64_t low, int64_t high);

// Frees our own table.
void regions_clear(struct win *win);
