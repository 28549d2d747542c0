// The TCP connection between the root and an agent. Each side gives up on it after a silence.
#pragma once

#include "bytes.h"
#include "loop.h"

#include <stdbool.h>

// A silence is counted in ticks of the hearer's own clock, so a side that was itself held up blames
// nobody. An agent gives up first: its ranks are dead by the time that the root goes on without it.
enum { TICKS_OF_PATIENCE = 10, AGENT_TICKS_OF_PATIENCE = 8 };

struct link {
    struct watch watch; // its descriptor is -1 until it is open; messages wait for that
    int peer;
    int silent_ticks;
    struct bytes unsent, arrived;
    void (*broken)(int peer, const char *how); // must close it
};

void link_open(struct link *link, int socket);
void link_flush(struct link *link);
// Sends a heartbeat, and breaks the link if nothing has come for that many ticks.
void link_tick(struct link *link, int patience);
void link_close(struct link *link);
