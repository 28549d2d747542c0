// The thread that makes progress while the program computes. It exists only while it has a duty,
// and stands by while a thread of the program is polling. Private to this folder.
#pragma once

enum progress_duty {
    // Moves the network's traffic. This needs no lock of the core, so it suits any thread level.
    PROGRESS_NETWORK,
    // Also matches messages and runs tasks, such as the handlers of active messages. Asking for it
    // turns on the locks of the core for good.
    PROGRESS_MESSAGES,
    PROGRESS_DUTIES
};

// Each successful retain needs a release. A task must call neither, as they may join the thread.
int progress_thread_retain(enum progress_duty duty);
void progress_thread_release(enum progress_duty duty);
