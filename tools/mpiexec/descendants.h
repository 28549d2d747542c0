// Reaches every process below this one. The caller is a subreaper, so none can escape by orphaning.
#pragma once

// Returns how many processes got the signal. The starters of agents, and all below them, are
// spared.
int descendants_signal(int signal);

// Kills and reaps until none is left.
void descendants_destroy(void);
// The starters too.
void descendants_destroy_all(void);
