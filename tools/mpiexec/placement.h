// Which node each rank of a job goes to.
#pragma once

#include "bytes.h"
#include "options.h"

void placement_start(const struct options *options);

// Appends the job's runs. Returns NULL, or a host that a spawn asks for and that we lack.
const char *place_ranks(const struct programs *programs, int parent_node, struct bytes *runs);

void runs_add(struct bytes *runs, int appnum, int node);
