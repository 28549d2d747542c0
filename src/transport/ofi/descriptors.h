// Room for the provider's sockets under the limit on descriptors. Private to this folder.
#pragma once

#include <stdbool.h>

// Raises the soft limit by what connections to all known processes need, so that the program keeps
// its own share, and further if the limit has been reached. Returns false if no descriptor is left.
bool descriptors_make_room(void);
