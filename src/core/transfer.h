// The state of one send or one receive.
#pragma once

#include "core/match.h"
#include "shm/shm.h"
#include "type/type.h"

enum send_mode { SEND_STANDARD, SEND_SYNCHRONOUS, SEND_BUFFERED };

struct transfer {
    struct match_entry entry; // the peer's rank and the tag; a posted receive waits here
    struct context *context;
    void *buffer;
    int64_t count;
    struct datatype *datatype;
    int peer, tag; // as the program gave them
};
