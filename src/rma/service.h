// The target's side of access by messages, for windows whose memory the origins cannot get at.
#pragma once

#include "rma/win.h"

// Begins to answer letters, even while the program computes. A local call.
int service_open(struct win *win);
// Once no letter is on its way. Takes a window with no service too.
void service_close(struct win *win);
