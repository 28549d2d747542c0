// Keeps track of the peers that owe us an answer. Private to the transport.
#pragma once

#include <stdint.h>

// With the network locked. Returns the nanoseconds until it is next due.
int64_t review_if_due(void);
