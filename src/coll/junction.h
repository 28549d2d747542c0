// A board's counters. There is room for one junction for each rank.
#pragma once

#include "base/compiler.h"

struct junction {
    _Alignas(2 * CACHE_LINE) _Atomic int arrived;
    _Atomic int ranks_gone; // from the whole board; only the first junction's is used
};
