// Those on this node who ask for a checkpoint, and wait to hear how it went.
#pragma once

#include "common/boot_protocol.h"

// Takes over both descriptors; `directory` may be -1.
void saver_asks(int socket, const struct boot_request *request, int directory);
