// The memory of a window whose ranks are on several hosts. Each rank has a block of its own, with
// its control and then any memory that the window allocates, and only it touches that block.
#pragma once

#include "rma/memory.h"

// As memory_set_up, but it fills in no other rank's target: see contact.h.
int spread_set_up(struct win *win, const struct offer *offer);
void spread_release(struct win *win);
