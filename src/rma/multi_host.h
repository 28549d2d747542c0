// The memory of a window that spans hosts. Each rank has a block that no other rank maps. It holds
// the rank's control block, then any memory that the window allocates. Private to this folder.
#pragma once

#include "rma/memory.h"

// Like memory_set_up, but it leaves the other ranks' targets for origin_connect to fill in.
int multi_host_set_up(struct win *win, const struct memory_spec *spec);
void multi_host_release(struct win *win);
