// The one thread that makes progress while the program computes. It exists only while it has a
// duty, and leaves the work to the program's own threads whenever one of them is polling. Private
// to this folder.
#pragma once

enum progress_duty {
    // Moves the network's traffic. This needs no lock of the core, so it suits any thread level.
    PROGRESS_NETWORK,
    // Also matches messages and runs tasks, such as the handlers of active messages. Asking for it
    // turns on the locks of the core for good.
    PROGRESS_MESSAGES,
    PROGRESS_DUTIES
};

// Each call that succeeds must be matched by a release. Either may wait for the thread to stop, so
// neither may be called from a task.
int progress_thread_retain(enum progress_duty duty);
void progress_thread_release(enum progress_duty duty);
