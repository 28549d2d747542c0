// The info hints of windows. An info may be NULL.
#pragma once

#include "object/info.h"
#include "rma/memory.h"

// Reads the hints that decide where allocated memory lies.
void hints_shape_offer(const struct info *info, int flavor, struct offer *offer);

// Sets win->hints to the defaults, and to what the info says instead.
int hints_create(struct win *win, const struct info *info);
