// Calls to local sockets on other nodes: BOOT_DIAL of boot/protocol.h.
#pragma once

#include <stdint.h>

// Takes over the connection that has asked for it.
void relay_dial(int socket, uint64_t name);
