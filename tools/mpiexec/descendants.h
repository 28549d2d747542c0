// Signals all descendants of this process. The caller is a subreaper, so orphans remain its
// descendants.
#pragma once

// Returns how many processes got the signal. It spares remote launchers and their descendants.
int descendants_signal(int signal);

// Kills and reaps descendants until only the remote launchers are left.
void descendants_destroy(void);
// Kills and reaps the remote launchers too.
void descendants_destroy_all(void);
