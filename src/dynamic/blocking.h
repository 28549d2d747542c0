// Lets a thread block on a socket while MPI messages keep moving. Private to this folder.
#pragma once

// Runs `work` in a new helper thread, while the caller makes progress in wait_until. `work` returns
// 0 or an errno, and so does this function.
int run_in_helper_thread(int (*work)(void *argument), void *argument);
