// The memory that is attached to a dynamic window. Private to this folder.
#pragma once

#include "rma/batch.h"

// Fails unless the rank has attached all of the span, which lies between `low` and `high`.
int regions_check(struct win *win, int rank, const struct span *span, int64_t low, int64_t high);

#define NO_GAP INT64_MAX
// Finds the first address in the batch that this rank has not attached, or NO_GAP. It is for
// handlers.
int regions_find_gap(struct win *win, const struct batch *batch, int64_t *gap);

// Frees our own table.
void regions_clear(struct win *win);
