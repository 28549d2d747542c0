// The info hints of windows. `info` may be NULL. Private to this folder.
#pragma once

#include "object/info.h"
#include "rma/memory.h"

// Reads the hints that decide where allocated memory lies.
void hints_read_placement(const struct info *info, int flavor, struct memory_spec *spec);

// Sets win->hints to the defaults, overridden by `info`.
int hints_create(struct win *win, const struct info *info);
