// Blocking on a socket without holding up messages.
#pragma once

// Runs `work` in a helper thread while this one waits in the usual way, making progress.
// `work` returns 0 or an errno, and so does this.
int run_aside(int (*work)(void *argument), void *argument);
