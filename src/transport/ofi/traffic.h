// Moving the network's traffic. Private to the transport; all of it runs with the network locked.
#pragma once

#include "fabric.h"

extern const struct fabric_listener traffic_listener;

// Receives and sends what can be now. Returns whether anything moved.
bool traffic_move(void);
// Whether something waits for a further traffic_move, and for no message that would prompt one.
bool traffic_is_held_up(void);
// For how long the calls of this have seen no traffic.
int64_t traffic_time_at_rest(void);
