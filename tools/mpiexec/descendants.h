// Signals all descendants of this process, orphans included, since the caller is a subreaper.
#pragma once

// Returns how many got the signal. It spares remote launchers, such as ssh, and their descendants.
int descendants_signal(int signal);

// Kills and reaps descendants until only the remote launchers are left.
void descendants_destroy(void);
// Kills and reaps the remote launchers too.
void descendants_destroy_all(void);
