// The picture of a job that hangs.
#pragma once

#include "snapshot.h"

// hints.c: sentences on the likely causes, from the "ranks" of a snapshot with its queues listed.
void find_hints(const json_t *ranks, struct words *hints);
