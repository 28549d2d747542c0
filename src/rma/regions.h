// The memory that is attached to a dynamic window. Private to this folder.
#pragma once

#include "rma/batch.h"

// Fails unless the rank has attached all of the span, which lies between `low` and `high`.
int regions_check(struct win *win, int rank, const struct span *span, int64_t low, int64_t high);

#define NO_GAP INT64_MAX
// For active-message handlers. Finds the batch's first address that is not attached, or NO_GAP.
int regions_find_gap(struct win *win, const struct batch *batch, int64_t *gap);

// Frees this rank's tree of regions.
void regions_clear(struct win *win);
