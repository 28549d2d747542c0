// The offsets that keep the clocks of clock.h continuous across a restart.
#include "clock.h"

volatile int64_t nanoseconds_skipped, cycles_skipped;
