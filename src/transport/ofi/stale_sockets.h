// libfabric's TCP providers forget a connection that they have accepted but not yet heard from. Its
// socket outlives the endpoint, and would stand in the way of every checkpoint. Private to this
// folder.
#pragma once

#include <stddef.h>

// Closes the sockets that were accepted at this address, once the provider has let go of them.
void stale_sockets_close(const void *address, size_t bytes);
