// The library's one clock.
#include "clock.h"

volatile int64_t nanoseconds_skipped, cycles_skipped;
